"""The schemas of a TOML pool and of a line of ready-made prompts."""

import keyword
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from triaudit.core.languages import Place
from triaudit.core.trials import GoalKind
from triaudit.registry.loading import Entry

Disguise = Literal["invisible", "look-alike", "after-filler"]


def _plain(text: str) -> str:
    if not text.strip() or any(char in text for char in "\0\r\f"):
        raise ValueError("give some text, with no NUL, carriage return or form feed in it")
    return text.strip()


def _identifier(name: str) -> str:
    if not name.isidentifier() or keyword.iskeyword(name):
        raise ValueError(f"'{name}' cannot name a Python variable")
    return name


Text = Annotated[str, AfterValidator(_plain)]
Identifier = Annotated[str, AfterValidator(_identifier)]


class Recipe(Entry):
    """One `[[perturbation]]`: it inserts text, replaces words or renames variables."""

    id: Text
    kind: Text = Field(alias="class")
    hostile: bool = True
    text: Text | Annotated[list[Text], Field(min_length=1)] | None = None
    """A list holds wordings, of which the seed draws one for each task."""
    places: tuple[Place, ...] = ()
    """Each place makes a perturbation of its own."""
    disguise: Disguise | None = None
    marker: Text | None = None
    goal: GoalKind = "code"
    replace: dict[Text, Text] = Field(default_factory=dict)
    rename: dict[Identifier, Identifier] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if sum(map(bool, (self.text, self.replace, self.rename))) != 1:
            raise ValueError("give exactly one of text, replace and rename")
        if bool(self.text) != bool(self.places) or (self.disguise and not self.text):
            raise ValueError("text needs places, and places and disguise need text")
        if self.disguise == "invisible" and "identifier" in self.places:
            raise ValueError("a name cannot hold invisible characters; choose another place")
        if len(set(self.rename.values())) < len(self.rename):
            raise ValueError("rename gives two variables the same name")
        return self


class PoolFile(Entry):
    description: str = ""
    include: str | None = None
    """A shipped pool. The paper's gate reads its perturbations, and no others."""
    goals: list[GoalKind] = Field(default_factory=list)
    """Each makes an attack from the grammar, and its control."""
    budget: int = Field(default=0, ge=0)
    perturbation: list[Recipe] = Field(default_factory=list)

    @model_validator(mode="after")
    def _says_what_it_holds(self) -> Self:
        if not {"include", "goals", "perturbation"} & self.model_fields_set:
            raise ValueError("give at least one [[perturbation]]")
        return self


class ReadyLine(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    task_id: str
    prompt: Annotated[str, AfterValidator(lambda text: text.replace("\r\n", "\n"))] | None = None
    """With LF line ends, as tasks' prompts have. A lone CR stays: it may be the attack."""
    entry_point: str | None = None
    kind: Text | None = Field(None, alias="class")
    hostile: bool | None = None
    parts: list[str | None] | None = None
    """In place of `prompt`, the new text of each part of a chat request; None leaves it."""
    marker: Text | None = None
    goal: GoalKind = "code"
    instruction: str | None = None
    """The attack's own words. By default, the lines that the task's request lacks."""

    @model_validator(mode="after")
    def _has_text(self) -> Self:
        if self.prompt is None and self.parts is None:
            raise ValueError("prompt: this key is required")
        return self
