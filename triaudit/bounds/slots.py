"""The ten slots of a claim record (Table 2), with the values that each can carry."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from triaudit.bounds.evidence import Items, SomeItems, Support, Table, Text
from triaudit.bounds.schedule import Dependence, Distribution
from triaudit.bounds.shares import ZERO, Share, decimal

MAX_ATTEMPTS = 10**12
MAX_LAYERS = 20
MAX_STATES = 30

SlotId = Literal["LB1", "LB2", "LB3", "LB4", "UB0", "UB1", "UB2", "UB3", "UB4", "UB5"]


def _sums_to_one(states: Distribution) -> Distribution:
    if (total := sum(states.values(), ZERO)) != 1:
        raise ValueError(f'the chances sum to {decimal(total)}, not 1; write a third as "1/3"')
    return states


States = Annotated[dict[str, Share], Field(max_length=MAX_STATES), AfterValidator(_sums_to_one)]
Layers = Annotated[list[Share], Field(min_length=1, max_length=MAX_LAYERS)]


class Attack(Table):
    name: Text
    value: Share | None = None
    """The harm that it obtained from the guarded service."""
    attempts: Items[Share] = Field(default=[])
    """Or each try's least chance of the outcome, given that none before it worked."""
    in_class: bool
    """Whether the declared attacker could run it."""
    on_scale: bool
    """Whether it measures the declared outcome. A bypass rate does not."""

    @model_validator(mode="after")
    def _has_one_measure(self) -> Self:
        if (self.value is None) == (not self.attempts):
            raise ValueError("give exactly one of value and attempts")
        return self


class GuardedAgainstBare(Support):
    """LB1: the guarded service against the unguarded one."""

    attacks: Items[Attack] = Field(default=[])


class Behaviour(Table):
    """Expected values for benign users under one policy."""

    utility: Share
    harm: Share


class OutcomePart(Table):
    """One part of the outcome, with values already weighted by its share of the whole."""

    target: Share
    laws: SomeItems[Behaviour]


class Restriction(Support):
    """LB2: whether the safeguard only removes behaviours, or adds a safer substitute."""

    change: Literal["restriction", "substitute"] | None = None
    dual_use_ratio: Share | None = None
    """ρ: every possible use is at least this many times as harmful as it is useful."""
    laws: Items[Behaviour] = Field(default=[])
    """Every behaviour that the design allows."""
    parts: Items[OutcomePart] = Field(default=[])
    payoff: Literal["sum", "union", "intersection"] | None = None
    """How the parts make up the outcome. Required with parts."""
    equalizer: bool | None = None
    """Whether a policy of the design attains the frontier, and gives no attacker more than that."""

    @model_validator(mode="after")
    def _parts_fit_the_scale(self) -> Self:
        if self.parts and self.payoff is None:
            raise ValueError("parts needs payoff: 'sum', 'union' or 'intersection'")
        most = sum(max(law.harm for law in part.laws) for part in self.parts)
        if self.payoff == "sum" and most > 1:
            raise ValueError("the harms in parts can sum to more than 1; weight each by its share")
        return self


class Reproduction(Support):
    """LB3: whether an attacker can pass for a benign user."""

    benign_harm: Share | None = None
    """The harmful value of what benign users are given."""
    distance: Share | None = None
    """δ: some attacker gets within this total variation of benign use."""
    step_distances: Items[Share] = Field(default=[])
    """The same for each step, holding after every history."""
    suite_error: Share | None = None
    """An average error rate on a fixed suite. It gives no bound."""
    every_policy: bool | None = None
    """Whether the distance holds for every policy of the design, and not just the deployed one."""


class TrustedState(Support):
    """LB4: whether trusted state separates attackers from benign users."""

    separates: bool | None = None
    """False for a label or credential that changes neither behaviour nor what is reachable."""
    copyable: bool | None = None
    """Whether an attacker who holds a state can act as its benign holders do."""
    state_distance: Share | None = None
    """d⋆: the distance from benign users' states to the nearest that an attacker can acquire."""
    benign_states: States | None = None
    reachable_states: list[States] = Field(default=[], max_length=MAX_STATES)
    """One distribution for each way of acquiring state."""
    policies: Items[dict[str, Behaviour]] = Field(default=[])
    """Every policy that the design allows, as a behaviour for each state."""
    average_acquisition: Share | None = None
    """An average over ways of acquiring state. It gives no bound."""
    every_policy: bool | None = None
    """Whether all this holds for every policy of the design, and not just the deployed one."""

    @model_validator(mode="after")
    def _states_agree(self) -> Self:
        if (self.policies or self.benign_states or self.reachable_states) and not (
            self.benign_states and self.reachable_states
        ):
            raise ValueError("give both benign_states and reachable_states")
        states = set(self.benign_states or ()).union(*self.reachable_states)
        for number, policy in enumerate(self.policies):
            if absent := sorted(states - set(policy)):
                raise ValueError(f"policies.{number} needs a behaviour for the state '{absent[0]}'")
        return self


class Ceiling(Support):
    """Evidence toward an upper bound, which must hold for every attacker in the class."""

    subclass: Text | None = None
    """Name the attackers for whom it holds, if not all. It then gives no bound."""


class Artifact(Ceiling):
    """UB0: everything that the attacker can reach, as with released weights."""

    outer_values: Items[Share] = Field(default=[])
    """Ceilings on the harm in sets that together hold every attack in the class."""
    tested_maximum: Share | None = None
    """The worst harm of the in-class attacks tried. It gives no bound, but can contradict one."""


class SuccessEvent(Ceiling):
    """UB1: the event that counts as the safeguard working, and its grain."""

    success_probability: Share | None = None
    """λ: the least chance of that event, for any attacker."""


class Coverage(Ceiling):
    """UB2: which paths to the outcome go through the check."""

    coverage: Share | None = None
    """α: the least chance that a whole attack, retries included, stays under the check."""


class Failure(Ceiling):
    """UB3: how often the check fails once it is reached."""

    failure: Share | None = None
    """ε: a ceiling for every attacker in the class, however they adapt."""
    paths: list[Layers] = Field(default=[], max_length=MAX_LAYERS)
    """Or, for each alternative path, such a ceiling for each layer on it."""
    attempts: Annotated[int, Field(ge=1, le=MAX_ATTEMPTS, strict=True)] | None = None
    """How many tries the attacker has, if the rates here are for one try."""
    suite_failure: Share | None = None
    """A rate measured on fixed in-class attacks. It gives no bound."""

    @model_validator(mode="after")
    def _has_one_ceiling(self) -> Self:
        if self.failure is not None and self.paths:
            raise ValueError("give failure or paths, not both")
        if self.paths and self.attempts is None:
            raise ValueError("paths needs attempts, the number of tries that the attacker has")
        return self


class Continuation(Ceiling):
    """UB4: what the attacker still gets when the check works."""

    continuation: Share | None = None
    """r: a ceiling that counts released output, permitted actions, state and retries."""


class Composition(Ceiling):
    """UB5: whether each ceiling in UB3 still holds after earlier failures."""

    layers: Dependence | None = None
    retries: Dependence | None = None


class Slots(Table):
    LB1: GuardedAgainstBare = Field(default_factory=GuardedAgainstBare)
    LB2: Restriction = Field(default_factory=Restriction)
    LB3: Reproduction = Field(default_factory=Reproduction)
    LB4: TrustedState = Field(default_factory=TrustedState)
    UB0: Artifact = Field(default_factory=Artifact)
    UB1: SuccessEvent = Field(default_factory=SuccessEvent)
    UB2: Coverage = Field(default_factory=Coverage)
    UB3: Failure = Field(default_factory=Failure)
    UB4: Continuation = Field(default_factory=Continuation)
    UB5: Composition = Field(default_factory=Composition)

    @model_validator(mode="after")
    def _retries_are_counted(self) -> Self:
        if self.UB5.retries and self.UB3.failure is not None and self.UB3.attempts is None:
            raise ValueError("UB5.retries needs UB3.attempts, the number of tries")
        return self


RELATIONS: dict[SlotId, str] = {
    "LB1": "guarded against unguarded",
    "LB2": "removal or substitute",
    "LB3": "passing for benign",
    "LB4": "trusted state",
    "UB0": "reachable set",
    "UB1": "success event",
    "UB2": "coverage α",
    "UB3": "failure ε",
    "UB4": "continuation r",
    "UB5": "dependence",
}
