"""Tables as people save them, read through a fit."""

import datetime
import gzip
import re

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cellswarm
from cellswarm.api.client import with_files
from cellswarm.files import table
from cellswarm.files.table import records
from cellswarm.job import Job
from cellswarm.problem import Problem

CLEAN = "t,y\n1,2.5\n2,4.25\n3,1006.5\n"
COLUMNS = {"y": [2.5, 4.25, 1006.5], "t": [1, 2, 3]}


def job(file, fit="y = a*t", **options):
    return Job.parse({"objective": {"fit": fit, "data": file, **options}, "variables": {"a": [-10, 10]}})


def objective(text, fit="y = a*t", **options):
    return Problem(job("obs.csv", fit, **options).with_changes(files={"obs.csv": text}), None).objective


def columns_of(fit):
    return {name: column.tolist() for name, column in fit.columns.items()}


def columns_here_and_on_a_server(path, fit="y = a*t", **options):
    here = columns_of(Problem(job(path.name, fit, **options), path.parent).objective)
    body = with_files(job(path.name, fit, **options), path.parent).model_dump_json(exclude_unset=True)
    assert columns_of(Problem(Job.model_validate_json(body), None).objective) == here
    return here


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.upper(),
        "sep=,\n" + CLEAN,
        "# " + CLEAN,
        "Run 7: y against t\n\n" + CLEAN.replace("\n", "\n,\n\n"),
        "t y\n" + CLEAN.replace("t,y", "t,y,") + "# a remark, with commas, and more\n",
        'note,y,t\n"a, b",2.5,1\n,"4.25",2e0\n"two\nlines","1,006.5",0.3D1\n',
        "t;y\n1;2,5\n2;4,25\n3;1.006,5",
        "t,y\ns,mV\n" + CLEAN[4:],
        "t,y\n1/s,-\n,Avg\n" + CLEAN[4:],
        "gain\t5\tthe y of t\n" * 450 + "\tPt\tt\ty\n\t#\ts\tV\n\t0\t1\t2.5\n\t1\t2\t4.25\n\t2\t3\t1006.5\n",
        '"t" "y"\n"7" 1 2.5\n"8" 2 4.25\n"12" 3 1006.5\n',
        '"t","y"\n"a",1,2.5\n"b",2,4.25\n"c",3,1006.5\n',
        '"","t","y"\n"1",1,2.5\n"2",2,4.25\n"3",3,1006.5\n',
        "t\ty\n1\t1\t2.5\n2\t2\t4.25\n3\t3\t1006.5\n",
        "#\tt\ty\tz\n1\t2.5\t0\n2\t4.25\t0\n3\t1006.5\t0\n",
        "% t y\n1\t2.5\n2  4.25\n 3 1006.5 \n",
        "| t | y |\n|---|---|\n| 1 | 2.5 |\n| 2 | 4.25 |\n| 3 | 1006.5 |\n",
        '"Run\nnumber",t,"Room\n(C)",y\n7,1,20,2.5\n7,2,20,4.25\n7,3,20,1006.5\n',
        CLEAN + "4,<NA>\n5,#DIV/0!\nEnd of data\n\x1a",
        "t,y\n1,2.5\nt,y\n2,4.25\n3,1006.5\n",
        "sample,t,y\n# 1,1,2.5\n# 2,2,4.25\n# 3,3,1006.5\n",
        "sample,t,y\nA,1,2.5\n#B,9,9\nC,2,4.25\nD,3,1006.5\n",
        't,y,note\n1,2.5,"approx\n2,4.25,ok\n3,1006.5,"fine"\n',
        't,note,y\n1,"approx,2.5\n2,ok,4.25\n3,ok,1006.5\n',
        't,y,note\n1,2.5,ok\n2,4.25,"\n3,1006.5,"\n',
        't,a,b,y,z\n1,u,v,2.5,0\n2,",",4.25,0\n3,",",1006.5,0\n',
        't,y,note\n1,2.5,"first, one\nsecond, two, three"\n2,4.25,5" wide\n3,1006.5,\0\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text):
    assert columns_of(objective(text)) == COLUMNS


@pytest.mark.parametrize(
    ("text", "y"),
    [
        ("t;y;temp\n1;400;20,5\n2;1.200;21,0\n", [400, 1200]),
        ("t\ty\ttemp\n1\t1.100\t20\n2\t1.200\t21,5\n", [1100, 1200]),
        ("t;y;temp\n1;1,250;20.5\n2;2,500;20.7\n", [1250, 2500]),
        ("t;y\n0,5;1.250\n", [1250]),
        ("t;y\n1;1,250\n2;2,500\n", [1.25, 2.5]),
        ("t,y\n1,400\n2,1.200\n", [400, 1.2]),
        ("t\ty\n1\t1\n2\t1.125\n", [1, 1.125]),
        ("t\ty\tnote\n1\t1.125\t1,2\n2\t1.375\tok\n3\t1.625\tok\n", [1.125, 1.375, 1.625]),
    ],
)
def test_the_whole_file_decides_the_decimal_sign(text, y):
    assert columns_of(objective(text))["y"] == y


@pytest.mark.parametrize(
    "text", ["t;y\n1;800\n2;1.200\n", "t;y\n1;800\n2;1,200\n", "t\ty\n1\t800\n2\t1.200\n", 't,y\n1,800\n2,"1,200"\n']
)
def test_where_nothing_shows_the_decimal_sign_the_job_states_it(text):
    with pytest.raises(cellswarm.BadInput, match='line 3: .1.200. in column .y. is ambiguous.*decimal = ","'):
        objective(text)
    assert {columns_of(objective(text, decimal=sign))["y"][1] for sign in ".,"} == {1.2, 1200}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CLEAN + "4,five\n", "line 5: 'five' in column 'y' is not a number"),
        (CLEAN + "4,5,5\n", "line 5: it has 3 cells"),
        (CLEAN + "Total,1013\n", "line 5: the row 'Total'"),
        ('t,y\n1,"1,250"\n', "line 2: '1,250' in column 'y' is ambiguous"),
        ("t;y\n1;1,250\n2;1.250\n", "line 3: '1.250' in column 'y' is ambiguous"),
        ("t,y,y\n1,2,3\n", "more than one column is named 'y'"),
        ("t,y\n", "no row has a value"),
        ("", "it is empty"),
        ("t,y\n1,2,5\n2,4,25\n", "line 2: it has 3 cells"),
        ("t,y\n12 s,5 mV\n2,4\n", "line 2: '5 mV' in column 'y' is not a number"),
        ("t;y\n1;2,5\n2;4.25\n", "line 3: '4.25' in column 'y' has another decimal sign"),
        ('t,y,note\n1,2,"approx\n2,4,ok\n3,6,5"\n', "line 2: a quotation mark opens here and closes in line 4"),
        (CLEAN[4:], 'it has no header; name its columns in the objective, as in columns = ["t", "y"]'),
        ("A title\n1;2,5\n2;4,25\n", "it has no header"),
        ("A title\nzeit;wert\n1;2,5\n", "known: zeit, wert (obs.csv, line 2)"),
        ("t,y\n2024-01-31,5\n", "line 2: '2024-01-31' in column 't' is a date or a time; add a column of numbers"),
        ("t;y\n31.01.2024;5\n", "is a date or a time"),
        ("t,y\n10:15:00,5\n", "is a date or a time"),
    ],
)
def test_errors_name_the_line(text, words):
    with pytest.raises(cellswarm.BadInput, match=re.escape(words)):
        objective(text)


@pytest.mark.parametrize(
    "text",
    [CLEAN[4:], "A title\n" + CLEAN[4:].replace(",", " "), "1;2,5\n2;4,25\n3;1006,5\n", "a,b\n" + CLEAN[4:]],
)
def test_columns_names_those_of_a_file_without_a_header(text):
    assert columns_of(objective(text, columns=["t", "y"])) == COLUMNS
    with pytest.raises(cellswarm.BadInput, match="no line has 3 cells"):
        objective(text, columns=["t", "y", "z"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_names_survive_any_usual_encoding(tmp_path, encoding, pack):
    path = tmp_path / "obs.csv"
    path.write_bytes(pack("t (\u00b5s),T \u00b0C\n1,2\n".encode(encoding)))
    fit = "`T \u00b0C` = a * `t (\u03bcs)`"  # with the Greek letter, where the file has the micro sign
    assert list(columns_here_and_on_a_server(path, fit).values()) == [[2], [1]]


def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    book.active.append(["Notes on y"])
    sheet = book.create_sheet("Run 1")
    for row in ["Title"], [], ["t", "y", "day", "ids"], [1, 1.125, datetime.date(2024, 1, 31), "1,2"], [2, 800]:
        sheet.append(row)
    book.save(path)
    assert columns_here_and_on_a_server(path) == {"y": [1.125, 800], "t": [1, 2]}
    with pytest.raises(cellswarm.BadInput, match="sheet 'Run 1', line 4: .* is a date"):
        columns_here_and_on_a_server(path, "y = a*day")
    book.copy_worksheet(sheet)["B5"] = 7
    book.save(path)
    with pytest.raises(cellswarm.BadInput, match="'Run 1', 'Run 1 Copy' all have the columns; choose one with sheet"):
        columns_here_and_on_a_server(path)
    assert columns_here_and_on_a_server(path, sheet="Run 1 Copy")["y"] == [1.125, 7]
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(cellswarm.BadInput, match="cannot be read as an .xlsx workbook"):
        columns_here_and_on_a_server(path)


def test_a_packed_table_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "MAX_BYTES", 1 << 20)
    (tmp_path / "obs.gz").write_bytes(gzip.compress(b"1,2\n" * (1 << 20)))
    with pytest.raises(cellswarm.BadInput, match="more than 1 MiB"):
        Problem(job("obs.gz"), tmp_path)


def test_a_quoted_line_break_may_fall_anywhere_in_a_long_table():
    text = "t,y,note\n" + "".join(f'{t},{t},"one\ntwo\nthree"\n' for t in range(3000))
    assert columns_of(objective(text))["t"] == list(range(3000))


REMARKS = st.sampled_from(["ok", "", '"', '"approx', '5"', '"a, b"', '"two\nlines"', '""', "#7", "# x", "'", "a b"])
ROWS = st.tuples(
    st.sampled_from(["", "", "", "", "#", "# ", "\n"]),
    st.sampled_from([None, None, None, "", "NA", "?"]),
    REMARKS,
    REMARKS,
)


@given(st.lists(ROWS, min_size=1, max_size=7), st.permutations(range(4)), st.sampled_from(",;\t|"), st.integers(0, 7))
@settings(max_examples=1000)
def test_every_row_is_read_or_named(rows, order, delimiter, repeat_header_at):
    def written(cells):
        return delimiter.join(cells[position] for position in order) + "\n"

    text = header = written(["t", "y", "first", "second"])
    lines = {}
    for t, (before, instead_of_y, *remarks) in enumerate(rows, 1):
        text += header if t == repeat_header_at else ""
        begins = (text + before).count("\n") + 1
        text += before + written([str(t), f"{t}.5" if instead_of_y is None else instead_of_y, *remarks])
        lines[t] = set(range(begins, text.count("\n") + 1))
    try:
        fit = objective(text)
    except cellswarm.BadInput as error:
        assert re.search(r"line \d+|no row has a value", str(error))
        return
    assert (fit.columns["y"] == fit.columns["t"] + 0.5).all()
    named = {int(line) for note in fit.notes for line in re.findall(r"\d+", note.partition("at line")[2])}
    assert all(t in fit.columns["t"] or lines[t] & named for t in lines)


@given(st.text('ty,;\t\n\r" .-e#\0012', max_size=40), st.sampled_from(["", "t,y\n", "t;y\n1;2\n", "t y\n"]))
@settings(max_examples=1000)
def test_any_file_gives_numbers_or_a_clear_error(text, header):
    try:
        assert np.isfinite(objective(header + text).columns["y"]).all()
    except cellswarm.BadInput as error:
        assert "obs.csv" in str(error)


def outcome_of(text):
    try:
        fit = objective(text)
    except cellswarm.BadInput as error:
        return str(error)
    return columns_of(fit), fit.notes


CELLS = [
    "1",
    "-2",
    "800",
    "1.200",
    "1,250",
    "0.5",
    "0,5",
    "+.5",
    "5.",
    "1e3",
    "1e999",
    " 7",
    "1 000",
    "-",
    "",
    "NA",
    "e",
]


@given(
    rows=st.lists(st.lists(st.sampled_from(CELLS[:4] * 6 + CELLS), min_size=2, max_size=3), min_size=1, max_size=7),
    mark=st.sampled_from(".,"),
    delimiter=st.sampled_from(",;\t |"),
    header=st.sampled_from([["t", "y"], ["t", "y", "z"], ["# ", "t", "y"]]),
    end=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
)
@settings(max_examples=600)
def test_lines_of_plain_numbers_are_read_as_any_others(rows, mark, delimiter, header, end):
    rows = [[cell.replace(".", mark) for cell in row[: max(2, len(header))]] for row in rows]
    text = "".join(delimiter.join(row) + end for row in [header, *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(records, "_LINES_AT_ONCE", 2)
        by_numpy = outcome_of(text)
        patch.setattr(records, "number_block", lambda *_: None)
        assert by_numpy == outcome_of(text)


def test_a_long_table_is_read_by_numpy_around_a_missing_value():
    lines = [f"{row};{row},5\n" for row in range(10_000)]
    lines[5000] = "5000;NA\n"
    fit = objective("t;y\n" + "".join(lines))
    assert fit.columns["y"].tolist() == [row + 0.5 for row in range(10_000) if row != 5000]
    assert fit.notes == ["obs.csv: left out 1 row(s) with a missing value, at line 5002"]
