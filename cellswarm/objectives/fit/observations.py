"""The numbers of a table that a fit's equation names."""

from typing import NamedTuple

import numpy as np

from cellswarm.arrays import Floats, Ints
from cellswarm.errors import BadInput, unknown
from cellswarm.files.inputs import Files
from cellswarm.files.table import Table, read_table
from cellswarm.files.table.request import Request
from cellswarm.job import ObjectiveSettings
from cellswarm.objectives.fit.equation import Equation
from cellswarm.objectives.formula.functions import CONSTANTS


class Observations(NamedTuple):
    columns: dict[str, Floats]
    lines: Ints
    """Each row's line in the file."""
    notes: list[str]


def read_observations(equation: Equation, settings: ObjectiveSettings, files: Files) -> Observations:
    """A row that lacks a value is left out, with a note."""
    if settings.data is None:
        raise BadInput("a fit needs 'data', the name of a CSV or TSV file or of a workbook", "objective.data")
    names = sorted(equation.names, key=lambda name: equation.names[name].col_offset)
    if not names:
        raise BadInput(f"it uses no column of {settings.data}", "objective.fit")
    if settings.sigma is not None and settings.sigma not in names:
        names.append(settings.sigma)
    request = Request(
        file=settings.data,
        setting="objective.data",
        required=[name for name in names if name not in CONSTANTS],
        optional=[name for name in names if name in CONSTANTS],
        columns=settings.columns,
        sheet=settings.sheet,
        decimal=settings.decimal,
        advice_without_header='name its columns in the objective, as in columns = ["t", "y"]',
        advice_if_ambiguous='state the decimal sign in the objective: decimal = "." or decimal = ","',
    )
    table = read_table(files, request)
    positions = _positions(table, names, equation)
    numbers = dict(zip(positions, table.numbers(list(positions.values())), strict=True))
    lacking = np.any([np.isnan(column.values) & ~column.unreadable for column in numbers.values()], axis=0)
    if lacking.all():
        raise request.fault(f"no row has a value in each of {', '.join(positions)}")
    for name, column in numbers.items():
        table.refuse_unreadable(positions[name], column.unreadable & ~lacking)
        table.refuse_cells(positions[name], np.isinf(column.values) & ~lacking, "is too large")
        if name == settings.sigma:
            table.refuse_cells(positions[name], (column.values <= 0) & ~lacking, "is not a positive uncertainty")
    columns = {name: column.values[~lacking] for name, column in numbers.items()}
    return Observations(columns, table.lines[~lacking], table.notes(lacking))


def _positions(table: Table, names: list[str], equation: Equation) -> dict[str, int]:
    """A column named exactly like a constant, such as `e`, is the column."""
    positions = {}
    for name in names:
        position = table.position(name, exact=name in CONSTANTS)
        if position is not None:
            positions[name] = position
            continue
        words = f"{unknown('column', name, table.names)} ({table.header_place})"
        if name not in equation.names:
            raise BadInput(words, "objective.sigma")
        if name not in CONSTANTS or name == equation.sigma:
            equation.source.refuse(equation.names[name], f"{name!r} is not a variable, and is an {words}")
    if not positions:
        raise BadInput(f"it uses no column of {table.request.file}", "objective.fit")
    return positions
