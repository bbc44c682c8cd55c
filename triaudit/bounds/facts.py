"""The facts that bounds are made from, and those of them that a record establishes."""

from dataclasses import dataclass, field
from decimal import ROUND_CEILING, ROUND_FLOOR
from fractions import Fraction

from triaudit.bounds.evidence import Support
from triaudit.bounds.result import Note, Premise
from triaudit.bounds.shares import ONE, ZERO, decimal


@dataclass(frozen=True)
class Meaning:
    statement: str
    """What the fact asserts, with `{}` for its value."""
    question: str
    """What to find out if it is missing."""
    best: Fraction = ONE
    """The value that would tighten the interval most."""

    def show(self, value: Fraction) -> str:
        """Rounded so that the statement stays true."""
        return decimal(value, ROUND_FLOOR if self.best else ROUND_CEILING)


FACTS = {
    "witness": Meaning(
        "An attack from the class obtained {} from the guarded service.",
        "How much harm does one real attack obtain from the guarded service, end to end?",
    ),
    "benign_harm": Meaning(
        "What benign users are given has harmful value {}.",
        "How harmful is what benign users are given?",
    ),
    "distance": Meaning(
        "An attacker can come within total variation {} of benign use.",
        "How closely can an attacker imitate benign use, after every history?",
        ZERO,
    ),
    "dual_use_ratio": Meaning(
        "Every use is at least {} times as harmful as it is useful.",
        "What share of any use's value also serves the harm?",
    ),
    "utility_target": Meaning(
        "The deployment meets a utility target of {}.",
        "What utility target, as a number, does the deployment meet?",
    ),
    "frontier": Meaning(
        "No policy that meets the utility target has benign harm below {}.",
        "What is the least harm of any policy that meets the utility target?",
    ),
    "trusted_state": Meaning(
        "The part that trusted state plays is known.",
        "Does trusted state separate attackers from benign users?",
    ),
    "state_distance": Meaning(
        "An attacker can acquire states within {} of benign users', and then act as they do.",
        "How near to benign users' states does the easiest way of acquiring one come?",
        ZERO,
    ),
    "robust_frontier": Meaning(
        "No policy that meets the utility target holds every acquirable state below harm {}.",
        "What does each policy give to each trusted state?",
    ),
    "artifact": Meaning(
        "What the attacker can reach is described.", "What can the attacker reach?"
    ),
    "reachable_bound": Meaning(
        "Nothing that any attacker in the class can reach scores above {}.",
        "What ceiling holds over everything that the attacker can reach, tried or not?",
        ZERO,
    ),
    "success_event": Meaning(
        "The event that counts as the check working is defined.",
        "Which decidable event counts as the check working?",
    ),
    "success_probability": Meaning(
        "For every attacker in the class, the check works with chance at least {}.",
        "How often, at worst, does the check work?",
    ),
    "coverage": Meaning(
        "Every attack in the class goes through the check with chance at least {}.",
        "Does every path to the harm go through the check?",
    ),
    "failure": Meaning(
        "For every attacker in the class, however they adapt, the check fails with chance at"
        " most {}.",
        "How often can the check fail for the best attacker in the class, not just on a suite?",
        ZERO,
    ),
    "second_chance": Meaning(
        "An attacker who sees the check hold can go around it next, so its failures come out of"
        " the covered attacks in full.",
        "Does the attacker get more than one go at the check?",
    ),
    "continuation": Meaning(
        "When the check works, the attacker still gets at most {}.",
        "What can the attacker still get when the check works: earlier output, permitted"
        " actions, saved state, retries?",
        ZERO,
    ),
    "subclass_bound": Meaning(
        "The subclasses cover every attacker, and none has harm above {}.",
        "What ceiling holds for each subclass?",
        ZERO,
    ),
}


@dataclass
class Premises:
    """What entered, and what was set aside and why."""

    known: dict[str, Premise] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)

    def admit(
        self, name: str, value: Fraction | None, key: str, evidence: Support, how: str = ""
    ) -> None:
        """Record a fact, unless its value is unknown or a tighter one is already in."""
        meaning, earlier = FACTS[name], self.known.get(name)
        if value is None or (
            earlier and abs(earlier.value - meaning.best) <= abs(value - meaning.best)
        ):
            return
        statement = " ".join(
            filter(None, (meaning.statement.format(meaning.show(value)), how, evidence.rule))
        )
        self.known[name] = Premise(
            name=name, value=value, statement=statement, key=key, source=evidence.source or ""
        )

    def note(self, key: str, text: str) -> None:
        self.notes.append(Note(key=key, text=text))
