import bz2
import csv
import gzip
import itertools
import lzma
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cellswarm import BadInput
from cellswarm.api.client import with_files
from cellswarm.engine.state.scoring import evaluate_compiled
from cellswarm.job import Job
from cellswarm.objectives.instance import lines
from cellswarm.problem import Problem

SAMPLES = {
    "cnf": "c three clauses\np cnf 3 3\n1 -2 0\n2\n3 0\n-1 0\n",
    "wcnf": "p wcnf 3 3 10\n10 1 2 0\n4 -1 0\n3 -2 3 0\n",
    "gset": "3 3\n1 2 5\n2 3 -2\n1 3 1\n",
    "bqp": "3 3\n1 1 5\n1 2 -2\n2 3 7\n",
    "qubo": "c a comment\np qubo 0 3 1 2\n0 0 5\n0 1 -2.5\n1 2 7\n",
}
VALUES = {  # at 000, 001, 010 ... 111, worked out on paper
    "cnf": [1, 0, 1, 1, 2, 1, 1, 1],
    "wcnf": [0, 0, 3, 0, 4, 4, 7, 4],
    "gset": [0, -1, 3, 6, 6, 3, -1, 0],
    "bqp": [0, 0, 0, 14, 5, 5, 1, 15],
    "qubo": [0, 0, 0, 7, 5, 5, 2.5, 9.5],
}


def load(form, text, sense="minimize", **objective):
    objective = {"instance": "f", "format": form, **objective}
    return Problem(Job.parse({"objective": objective, "sense": sense, "files": {objective["instance"]: text}}), None)


def load_bytes(path, content, **objective):
    path.write_bytes(content)
    return Problem(Job.parse({"objective": {"instance": path.name, **objective}}), path.parent)


def all_points(size):
    return np.array(list(itertools.product((0, 1), repeat=size)), np.uint8)


def responses(problem, dtype=np.uint8):
    return evaluate_compiled(problem, all_points(problem.space.size).astype(dtype), 0).responses


@pytest.mark.parametrize("form", SAMPLES)
def test_values_for_bits_and_for_floats(form):
    problem = load(form, SAMPLES[form])
    assert responses(problem)[:, 0].tolist() == responses(problem, float)[:, 0].tolist() == VALUES[form]
    assert not problem.objective.notes


@pytest.mark.parametrize("form", SAMPLES)
@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", " \r\n"),
        lambda text: text.replace("\n", "\r").replace(" ", "\t"),
        lambda text: "\n\nc é\n  " + text.replace("\n", "\n\n# note\n").rstrip(),
        lambda text: text.rstrip(),
    ],
)
def test_other_ways_to_save_a_file(form, save):
    assert responses(load(form, save(SAMPLES[form])))[:, 0].tolist() == VALUES[form]


def test_both_kinds_of_wcnf_count_broken_hard_clauses():
    old, new = load("wcnf", SAMPLES["wcnf"]), load("wcnf", "h 1 2 0\n4 -1 0\n3 -2 3 0\n")
    assert responses(old).tolist() == responses(new).tolist()
    assert responses(new)[:, 1].tolist() == [1, 1, 0, 0, 0, 0, 0, 0]
    assert new.objective.labels == ("hard clauses",)


def test_top_is_compared_exactly():
    problem = load("wcnf", f"p wcnf 1 2 {2**64}\n{2**64} 1 0\n{2**64 - 1} -1 0\n")
    assert responses(problem).tolist() == [[0, 1], [2.0**64, 0]]
    assert problem.objective.details(np.ones(1)) == {"exact": str(2**64 - 1)}
    assert "rounded" in problem.objective.notes[0]


def test_a_collection_needs_an_index():
    text = "2\n1 1\n1 1 3\n2 1\n1 2 4\n"
    assert responses(load("bqp", text, index=1))[:, 0].tolist() == [0, 3]
    assert responses(load("bqp", text, index=2))[:, 0].tolist() == [0, 0, 0, 8]
    for form, content, index in (("bqp", text, None), ("bqp", text, 3), ("gset", SAMPLES["gset"], 2)):
        with pytest.raises(BadInput, match="objective.index"):
            load(form, content, index=index)


def test_format_and_sense_are_inferred_or_asked_for():
    assert load(None, SAMPLES["cnf"], None, instance="A.CNF").sign == 1
    assert load("gset", SAMPLES["gset"], None).sign == -1
    with pytest.raises(BadInput, match="objective.format"):
        load(None, SAMPLES["gset"], instance="G1.txt")
    for form, sense in (("bqp", None), ("qubo", None), ("cnf", "maximize")):
        with pytest.raises(BadInput, match="^sense"):
            load(form, SAMPLES[form], sense)


@pytest.mark.parametrize(
    ("form", "text", "line", "cause"),
    [
        ("cnf", "", 1, "ends before"),
        ("cnf", "c only\n1 2 0\n", 2, "header"),
        ("cnf", "p wcnf 2 1 5\n1 2 0\n", 1, "p cnf"),
        ("cnf", "p cnf 2 2\n1 2 0\n", 2, "1 of the 2 clauses"),
        ("cnf", "p cnf 2 1\n1 2 0\n-1 0\n", 3, "more than the 1"),
        ("cnf", "p cnf 2 1\n1\n2", 3, "inside a clause"),
        ("cnf", "p cnf 2 1\n1 -3 0\n", 2, "variable 3"),
        ("cnf", "p cnf 2 1\n1 x 0\n", 2, "'x'"),
        ("cnf", "p cnf 2 1\n1 0\n%\n0\n2 0\n", 5, "end mark"),
        ("cnf", "p cnf 9000000 1\n1 0\n", 1, "a file of this size"),
        ("wcnf", "1 9000000 0\n", 1, "variable 9000000"),
        ("wcnf", "h 1 0\n-2 1 0\n", 2, "negative"),
        ("wcnf", "h 1 0\n7\n", 2, "inside a clause"),
        ("gset", "1 2 1\n2 3 1\n", 1, "NODES EDGES"),
        ("gset", "3 99999999999\n1 2 1\n", 2, "1 of the 99,999,999,999"),
        ("gset", "3 1\n1 2 1\n2 3 1\n", 3, "more entries"),
        ("gset", "3 2\n1 2 1\n2 3", 3, "I J WEIGHT"),
        ("gset", "3 1\n0 2 1\n", 2, "from 1 to 3"),
        ("gset", "3 1\n1 2 nan\n", 2, "finite"),
        ("gset", "3 1\n1 2 1,5\n", 2, "'1,5'"),
        ("gset", "3 1\n1 2 1e999999999\n", 2, "digits"),
        ("bqp", "2 2\n1 2 3\n2 1 3\n", 3, "upper triangle"),
        ("bqp", "2\n1 1\n1 1 3\n", 3, "instance 2 of 2"),
        ("qubo", "c\np qubo 0 2 2 0\n0 0 1\n0 1 1\n", 2, "2 diagonal"),
        ("qubo", "p qubo 0 2 0 1\n1 2 1\n", 2, "from 0 to 1"),
    ],
)
def test_a_faulty_file_is_refused_with_its_line(form, text, line, cause):
    with pytest.raises(BadInput, match=f"f, line {line}: .*{cause}"):
        load(form, text, index=1)


@pytest.mark.parametrize(("suffix", "packer"), [("gz", gzip), ("XZ", lzma), ("bz2", bz2)])
def test_a_packed_file_is_read_and_its_name_tells_the_format(tmp_path, monkeypatch, suffix, packer):
    packed, path = packer.compress(SAMPLES["cnf"].encode()), tmp_path / f"f.cnf.{suffix}"
    assert responses(load_bytes(path, packed))[:, 0].tolist() == VALUES["cnf"]
    sent = with_files(Job.parse({"objective": {"instance": path.name}}), tmp_path)
    assert responses(Problem(sent, None))[:, 0].tolist() == VALUES["cnf"]
    with pytest.raises(BadInput, match="truncated"):
        load_bytes(path, packed[:-6])
    monkeypatch.setattr(lines, "MAX_BYTES", 1 << 20)
    with pytest.raises(BadInput, match="more than 1 MiB"):
        load_bytes(path, packer.compress(b"\n" * (2 << 20)))


def test_a_file_in_utf16_is_read(tmp_path):
    assert responses(load_bytes(tmp_path / "f.cnf", SAMPLES["cnf"].encode("utf-16")))[:, 0].tolist() == VALUES["cnf"]


NUMBERS = st.one_of(
    st.integers(-(2**33), 2**33).map(str),
    st.sampled_from(
        ["0.1", "0.2", "-0.3", "1", str(10**40), str(-(10**40)), str(2**63), str(2**31), "1e-200", "1e300"]
    ),
    st.floats(-1e6, 1e6).map(lambda number: f"{number:.17f}"),
)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2), NUMBERS), max_size=8))
def test_a_value_is_the_exact_sum_rounded_once(entries):
    diagonal = sum(i == j for i, j, _ in entries)
    body = "".join(f"{i} {j} {weight}\n" for i, j, weight in entries)
    problem = load("qubo", f"p qubo 0 3 {diagonal} {len(entries) - diagonal}\n{body}")
    for x, value in zip(all_points(3), responses(problem)[:, 0].tolist(), strict=True):
        exact = sum(Fraction(weight) for i, j, weight in entries if x[i] and x[j])
        assert value == float(exact)
        assert Fraction(problem.objective.details(x).get("exact", repr(value))) == exact


@given(
    st.sampled_from(list(SAMPLES)),
    st.lists(
        st.tuples(st.integers(0, 60), st.integers(0, 4), st.text("0123456789-+.e \nphc%²\0", max_size=5)), max_size=3
    ),
)
def test_a_damaged_file_is_read_or_refused(form, edits):
    text = SAMPLES[form]
    for position, cut, insert in edits:
        text = text[:position] + insert + text[position + cut :]
    try:
        problem = load(form, text)
    except BadInput as refusal:
        assert ", line " in refusal.reason or refusal.field == "objective.index"
    else:
        assert np.isfinite(evaluate_compiled(problem, np.ones((1, problem.space.size), np.uint8), 0).responses).all()


@pytest.mark.parametrize("form", SAMPLES)
def test_a_file_cut_anywhere_is_refused(form):
    for length in range(len(SAMPLES[form]) - 1):
        with pytest.raises(BadInput):
            load(form, SAMPLES[form][:length])


def test_published_files_load(data):
    for name, index, sense, _ in csv.reader((data / "best_known.csv").read_text().splitlines()):
        form = {"maxcut": "gset", "qubo": "bqp", "sat": None}.get(name.split("/")[0], "")
        if form != "" and index in ("", "10"):
            objective = {"instance": name, "format": None if name.endswith("qubo") else form, "index": index or None}
            assert Problem(Job.parse({"objective": objective, "sense": sense}), data).space.size >= 42
