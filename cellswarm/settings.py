"""The base of every model that users fill in, and how its errors are worded."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from cellswarm.errors import BadInput, unknown

MOST_OBJECTIVES = 6


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        given = cls.expand(given)
        if isinstance(given, dict) and cls.model_config["extra"] == "forbid":
            for name in given:
                if name not in cls.model_fields:
                    raise ValueError(unknown("key", str(name), cls.model_fields))
        return given

    @classmethod
    def expand(cls, given: Any) -> Any:
        """The long form of a short way to write these settings."""
        return given

    @classmethod
    def parse(cls, given: Any, field: str = "") -> Self:
        """Validate, raising BadInput for the first fault. `field` is where these settings stand in a job."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise bad_input(error.errors(), field) from None


def bad_input(faults: Any, field: str = "") -> BadInput:
    """The first of pydantic's faults, in our words."""
    fault = faults[0]
    # pydantic puts the member of a union that it tried into the path.
    steps = [str(step) for step in fault["loc"] if step not in ("float", "int", "str", "bool") and "[" not in str(step)]
    reason = fault["msg"].removeprefix("Value error, ")
    if fault["type"] not in ("value_error", "missing") and not isinstance(fault["input"], dict | list):
        reason += f" (got {fault['input']!r:.60})"
    return BadInput(reason, ".".join([field, *steps] if field else steps))


def _senses(given: Any) -> Any:
    """A list of senses names its objectives f1, f2 and so on."""
    if isinstance(given, list | tuple):
        given = {f"f{number}": sense for number, sense in enumerate(given, 1)}
    for sense in given.values() if isinstance(given, dict) else [given]:
        if not isinstance(sense, str) or sense not in ("minimize", "maximize"):
            raise ValueError(f"it should be 'minimize' or 'maximize', not {sense!r:.60}")
    if isinstance(given, dict) and not 2 <= len(given) <= MOST_OBJECTIVES:
        raise ValueError(f"give one sense, or those of 2 to {MOST_OBJECTIVES} objectives, not of {len(given)}")
    if isinstance(given, dict) and not all(isinstance(name, str) and 0 < len(name) <= 200 for name in given):
        raise ValueError("an objective's name is a text of 1 to 200 characters")
    return given


def _formulas(given: Any) -> Any:
    if not all(isinstance(text, str) for text in (given.values() if isinstance(given, dict) else [given])):
        raise ValueError("it should be a string, or with several objectives a table of them")
    return given


Sense = Literal["minimize", "maximize"]
Senses = Annotated[Sense | dict[str, Sense], BeforeValidator(_senses)]
Formulas = Annotated[str | dict[str, str], BeforeValidator(_formulas)]
