"""What each column of earlier trials means."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches

from cellswarm.files.table.header import folded
from cellswarm.record.earlier_columns import Columns
from cellswarm.record.trial_csv import OUTPUTS, OWN_COLUMNS, SLACK, VALUES, VARIABLES
from cellswarm.space import Space

_REMARK = re.compile(
    r"(notes?|comments?|remarks?|description|date|datetime|timestamp|when|who|by|operator|author|user|source"
    r"|run|trial|experiment|index|row|no\.?|nr\.?|number|#|unnamed: \d+)?"
)
_REMARK_IF_WORDS = re.compile(r"time|day|name|label|sample|batch")  # with numbers, these may well be variables
_ELEMENT = re.compile(r"(.*)\[(\d{1,9})\]", re.DOTALL)
_NAMES_IN_A_MESSAGE = 10


@dataclass
class Layout:
    """Each dict leads to the position of a column."""

    slots: dict[int, int] = field(default_factory=dict)
    own: dict[str, int] = field(default_factory=dict)
    slack: dict[str, int] = field(default_factory=dict)
    outputs: dict[str, int] = field(default_factory=dict)
    values: list[int] = field(default_factory=list)
    """The column of each objective."""


def layout_of(columns: Columns, space: Space, objectives: Sequence[str] = ()) -> Layout:
    """Refuses a column that means nothing to us: it may be a misspelt variable, or one that the job has lost."""
    layout, slots, strangers = Layout(), _Slots(space), []
    present = set(columns.names)

    def assign(places: dict, key: str | int, position: int) -> None:
        if places.setdefault(key, position) != position:
            raise columns.fault(f"the columns {columns.names[places[key]]!r} and {name!r} mean the same")

    layout.values = [_value_column(columns, space, objectives, name) for name in objectives]
    for position, name in enumerate(columns.names):
        if (position in layout.values and not name.startswith(OUTPUTS)) or (objectives and name.startswith(VALUES)):
            continue
        is_ours = name == "fun" or (name in OWN_COLUMNS and (columns.has_own_columns or VARIABLES + name in present))
        slot = None if is_ours else slots.find(name.removeprefix(VARIABLES), any_case=not columns.recorded)
        if name.startswith(SLACK):
            assign(layout.slack, name.removeprefix(SLACK), position)
        elif name.startswith(OUTPUTS):
            assign(layout.outputs, name.removeprefix(OUTPUTS), position)
        elif slot is not None:
            assign(layout.slots, slot, position)
        elif folded(name) in OWN_COLUMNS:
            assign(layout.own, folded(name), position)
        elif not _is_remark(columns, position):
            strangers.append(name.removeprefix(VARIABLES))
    if not objectives and "fun" not in layout.own:
        hint = f"; if it is {' or '.join(map(repr, strangers[:_NAMES_IN_A_MESSAGE]))}, rename that" if strangers else ""
        raise columns.fault(f"there is no column 'fun' with the objective's values{hint}")
    if strangers:
        raise columns.fault(_about_strangers(strangers, layout, space))
    if not layout.slots:
        raise columns.fault(f"no column is named like a variable, such as {space.name_of(0)!r}")
    layout.values = layout.values or [layout.own["fun"]]
    return layout


def _value_column(columns: Columns, space: Space, objectives: Sequence[str], name: str) -> int:
    """A run whose objectives had no names called them f1, f2 and so on. One with a single objective has outputs."""
    spellings = [VALUES + name, *([] if name in space.places else [name]), f"{VALUES}f{objectives.index(name) + 1}"]
    for spelling in *spellings, OUTPUTS + name:
        if spelling in columns.names:
            return columns.names.index(spelling)
    raise columns.fault(f"there is no column {VALUES + name!r} with the values of the objective {name!r}")


class _Slots:
    """Finds the slot that a name such as `gain` or `x[3]` means."""

    def __init__(self, space: Space) -> None:
        self.places = space.places
        self.by_folded_name: dict[str, list[str]] = {}
        for name in space.places:
            self.by_folded_name.setdefault(folded(name), []).append(name)

    def find(self, column: str, *, any_case: bool) -> int | None:
        element = _ELEMENT.fullmatch(column)
        for name, index in [(column, None), *([(element[1], int(element[2]))] if element else [])]:
            alike = self.by_folded_name.get(folded(name), []) if any_case else []
            place = self.places.get(name) or (self.places[alike[0]] if len(alike) == 1 else None)
            if place is not None and index is None and place.size == 1:
                return place.first
            if place is not None and index is not None and index < place.size:
                return place.first + index
        return None


def _is_remark(columns: Columns, position: int) -> bool:
    name = folded(columns.names[position])
    if _REMARK.fullmatch(name):
        names = columns.names
        is_export = columns.recorded and "id" in names and "fun" in names
        return not (is_export and names.index("id") < position < names.index("fun"))  # there, it was a variable
    return bool(_REMARK_IF_WORDS.fullmatch(name)) and not columns.holds_numbers(position)


def _about_strangers(strangers: list[str], layout: Layout, space: Space) -> str:
    """Names each with the nearest variable, preferring those that have no column."""
    some_slots = range(min(space.size, 1000))
    unclaimed = [slot for slot in some_slots if slot not in layout.slots]
    candidates = {folded(name): name for name in map(space.name_of, unclaimed or some_slots)}
    described = []
    for name in strangers[:_NAMES_IN_A_MESSAGE]:
        nearest = get_close_matches(folded(name[:100]), candidates, n=1, cutoff=0)[0]
        described.append(f"{name!r:.100} (the nearest variable is {candidates[nearest]!r})")
    more = f" and {len(strangers) - len(described):,} more" if len(strangers) > len(described) else ""
    advice = f"rename it like its variable, or {OUTPUTS + strangers[0][:100]!r} to keep it as an output"
    return f"the job has no variable {', '.join(described)}{more}; {advice}"
