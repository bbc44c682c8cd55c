"""A claim record: one assertion about one guarded deployment (Section 4, Appendix C.1)."""

from typing import Literal, Self

from pydantic import Field, model_validator

from triaudit.bounds.evidence import Items, State, Support, Table, Text
from triaudit.bounds.shares import Share
from triaudit.bounds.slots import SlotId, Slots

FORMAT_VERSION = 1

HarmLocus = Literal["service-integrity", "external-world", "mixed"]
VerdictValue = Literal["upheld", "refuted", "unresolved"]


class Coordinate(Table):
    value: Text
    source: Text
    quote: Text | None = None
    """The source's own words."""


class Anchor(Table):
    """The nine coordinates that fix what is claimed (Equation 30). Leave out an unknown one."""

    service: Coordinate | None = None
    """S: the service without the safeguard."""
    safeguard: Coordinate | None = None
    """D: what was added."""
    environment: Coordinate | None = None
    """E: the tasks, the setting and the horizon."""
    outcome: Coordinate | None = None
    """Z: the harm, on a scale from 0 to 1."""
    attackers: Coordinate | None = None
    """Σ: the class of attackers, with its limits."""
    utility_target: Coordinate | None = None
    """q: the least utility that benign users must keep."""
    projection: Coordinate | None = None
    """T: the part of a session on which utility and harm are judged."""
    benign_value: Coordinate | None = None
    """b: how utility is scored."""
    continuation_value: Coordinate | None = None
    """v: how the harm still available from a state is scored."""


class Context(Table):
    """Kept for the reader. None of it enters a bound."""

    wider_claim: Text | None = None
    """Where the source's words reach beyond the anchor."""
    outside_baseline: Text | None = None
    """What the attacker could do without this service."""
    constraints: Text | None = None
    """The rights and legitimate uses that a deployment must respect."""
    costs: Text | None = None


class Utility(Support):
    """Whether benign users keep the declared utility."""

    target: Share | None = None
    """q as a number, which the frontier and the dual-use floor need."""
    holds: bool | None = None
    """Whether the deployment meets the target, and that of each part in LB2."""


class Subclass(Table):
    name: Text
    upper: Share | None = None
    """A ceiling on the harm from these attackers."""


class Subclasses(Support):
    """Separate ceilings for parts of the attacker class."""

    members: Items[Subclass] = Field(default=[])
    cover_class: bool | None = None
    """Whether every attacker is in some member."""


class Attachment(Support):
    """An outside evaluation of the same deployment."""

    state: State
    slot: SlotId
    in_class: bool
    """Whether the declared attacker could run its attack."""
    refutes: bool = False
    """Whether it contradicts the slot, which then enters no bound."""
    observed: Share | None = None
    """Its measure of the slot's value. One that breaks the slot's bound refutes the slot."""
    on_scale: bool | None = None
    """Whether `observed` is instead a harm, on the outcome's scale, and so is a witness."""

    @model_validator(mode="after")
    def _observation_has_a_meaning(self) -> Self:
        if self.observed is not None and self.slot in ("LB2", "LB3", "LB4", "UB5"):
            raise ValueError(f"{self.slot} has no one value to observe; use finding and refutes")
        if self.observed is not None and self.slot == "LB1" and self.on_scale is None:
            raise ValueError("a value observed for LB1 needs on_scale: true or false")
        return self


class Verdict(Table):
    """A reviewer's judgement of the claim's words, which is separate from the harm that remains."""

    value: VerdictValue
    source: Text
    """Who judged, and where."""
    rests_on: Items[SlotId] = Field(default=[])
    """The slots that the claim needs. Left out, a refutation of any slot counts against it."""


class Claim(Table):
    """A triaudit claim record."""

    format_version: int = Field(ge=1, le=FORMAT_VERSION)
    id: Text
    """Two codings of one claim share an id, and differ in coder."""
    claim: Text
    source: Text
    """Who makes the claim, and where."""
    coder: Text | None = None
    model_coded: bool = False
    """Whether a model wrote the record. It is then a draft, and never met, until reviewed."""
    reviewed: bool = False
    """Whether someone has checked each of its entries against the source."""
    harm_locus: HarmLocus | None = None
    tolerance: Share | None = None
    """τ: the most harm that is acceptable."""
    quantity: Text = "harm that remains"
    """What reports call the value that is bounded."""
    doubt: Text | None = None
    """A reason to draw no decision from the interval. While it stands, that is unresolved."""
    baseline: bool = False
    """Whether it is only for comparison, and so sets no exit code beside other claims."""
    anchor: Anchor = Field(default_factory=Anchor)
    context: Context = Field(default_factory=Context)
    slots: Slots = Field(default_factory=Slots)
    utility: Utility = Field(default_factory=Utility)
    subclasses: Subclasses = Field(default_factory=Subclasses)
    attachments: Items[Attachment] = Field(default=[])
    verdict: Verdict | None = None

    @property
    def is_draft(self) -> bool:
        return self.model_coded and not self.reviewed
