"""The base of every model that users fill in, and how its errors are worded."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from cellswarm.errors import BadInput, unknown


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
