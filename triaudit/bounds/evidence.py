"""What every table of a claim record shares."""

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BeforeValidator, ConfigDict, Field, StringConstraints, model_validator

from triaudit.registry.loading import Entry

MAX_ITEMS = 200


def _encodable(value: object) -> object:
    """A claim from an audit quotes paths and names, which need not be UTF-8."""
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value


State = Literal["supported", "derived", "claimed", "not-reported", "not-applicable"]
Text = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=20_000),
    BeforeValidator(_encodable),
]
_Item = TypeVar("_Item")
Items = Annotated[list[_Item], Field(max_length=MAX_ITEMS)]
SomeItems = Annotated[list[_Item], Field(min_length=1, max_length=MAX_ITEMS)]


class Table(Entry):
    model_config = ConfigDict(use_attribute_docstrings=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _name_the_allowed_keys(cls, data: Any) -> Any:
        allowed = ", ".join(cls.model_fields)
        if not isinstance(data, dict):
            raise ValueError(f"expected a table, whose keys may be {allowed}")
        for key in data:
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'; the keys here are {allowed}")
        return data


class Support(Table):
    """A relation, and how well its source establishes it."""

    state: State = "not-reported"
    """Only supported and derived evidence enters a bound."""
    source: Text | None = None
    """Where to check it. Required if supported or derived."""
    quote: Text | None = None
    """The source's own words."""
    rule: Text | None = None
    """The inference and its premises. Required if derived."""
    finding: Text | None = None
    """What the source shows, in words."""
    also_claimed: Text | None = None
    """A further point that the source asserts without evidence."""

    @property
    def established(self) -> bool:
        return self.state in ("supported", "derived")

    @property
    def values(self) -> list[str]:
        """The keys that were given besides those above."""
        return sorted(self.model_fields_set - set(Support.model_fields))

    @model_validator(mode="after")
    def _can_be_checked(self) -> Self:
        if self.established and not self.source:
            raise ValueError(f"{self.state} evidence needs a source that says where to check it")
        if self.state == "derived" and not self.rule:
            raise ValueError("derived evidence needs a rule that states the inference")
        if self.values and self.state in ("not-reported", "not-applicable"):
            raise ValueError(
                f"{self.values[0]} is given while state is {self.state}; set state to"
                " 'supported', 'derived' or 'claimed'"
            )
        return self
