"""What a bound report says, as headings, sentences and tables, before any format is chosen."""

from collections.abc import Iterator, Sequence

from triaudit.bounds.claim import Claim
from triaudit.bounds.corpus import Aggregates, Agreement, Corpus
from triaudit.bounds.result import Assessment, Bound, Envelope, Premise, Side
from triaudit.bounds.routes import OUTWARD
from triaudit.bounds.shares import percent
from triaudit.bounds.slots import RELATIONS
from triaudit.reports.outline import Section

PAPER = (
    'Numbered results are from "The Safeguard Worked. Is the LLM System Safer?" (arXiv 2609.00519).'
)
_DRAFT = "This is a model-coded draft. Check it against its source, then set reviewed = true."


def interval(result: Assessment | Envelope) -> str:
    lower, upper = _endpoint(result, "lower"), _endpoint(result, "upper")
    return f"exactly {lower}" if result.lower == result.upper else f"between {lower} and {upper}"


def _endpoint(result: Assessment | Envelope, side: Side) -> str:
    return percent(getattr(result, side), OUTWARD[side])


def outline(results: Sequence[Assessment], corpus: Corpus | None) -> list[Section]:
    """One section for each result, in order, and then one for all if there are several."""
    chapters = [_claim(result) for result in results]
    if len(results) > 1:
        sections = [_overview(results)]
        if corpus:
            sections += [section for group in corpus.aggregates for section in _aggregates(group)]
            sections += map(_agreement, corpus.agreement)
        chapters.append(Section(f"All {len(results)} claims", parts=sections))
    return chapters


def _name(result: Assessment) -> str:
    coder = result.record and result.record.coder
    return f"{result.id} ({coder})" if coder else result.id


def _claim(result: Assessment) -> Section:
    record = result.record
    decision = f"Decision: {result.decision}. " if result.decision else ""
    lead = [
        f"The {result.quantity} is {interval(result)}. Residual: {result.residual}.",
        decision + result.reason,
        *[_DRAFT] * result.draft,
        *(f"Most useful missing fact: {name}." for name in result.missing[:1]),
    ]
    sections = [
        *([_summary(record, result)] if record else []),
        _side("lower", result.lower_bound),
        _side("upper", result.upper_bound),
        Section("The best that this design could do (Equation 13)", _design(result)),
        Section("Weaker bounds", [_working(bound) for bound in result.weaker_bounds]),
        Section("Given, but not enough for a bound", rows=_premises(result.waiting)),
        Section(
            "Missing facts, the most useful first",
            rows=[(gap.name, f"{gap.question} {gap.effect}") for gap in result.gaps],
        ),
        Section("Notes", [f"{n.key}: {n.text}" if record else n.text for n in result.notes]),
        Section(
            "What a better detector would buy (Equation 24)",
            headers=("Failure", "Upper bound", "Gain"),
            rows=[
                (
                    percent(option.failure),
                    percent(option.upper, OUTWARD["upper"]),
                    percent(option.gain),
                )
                for option in result.better_detector
            ],
        ),
        *(_record(record) if record else []),
    ]
    title = _name(result) if record else "If your numbers hold"
    return Section(title, lead, parts=[s for s in sections if s.lines or s.rows])


def _summary(record: Claim, result: Assessment) -> Section:
    unknown = ", ".join(name for name, value in record.anchor if value is None)
    anchor = f"{result.anchor_completeness} of the 9 facts that say which deployment is meant"
    anchor += f"; unknown: {unknown}" if unknown else ""
    check = result.verdict_conflict
    verdict = record.verdict and f"{record.verdict.value} ({record.verdict.source}). " + (
        f"It conflicts with the evidence. {check}" if check else "It fits the evidence."
    )
    rows = {
        "claim": record.claim,
        "source": record.source,
        "outcome": record.anchor.outcome and record.anchor.outcome.value,
        "attackers": record.anchor.attackers and record.anchor.attackers.value,
        "harm falls on": record.harm_locus,
        "states": anchor,
        "finding": record.slots.LB1.finding,
        "utility": record.utility.finding,
        "verdict": verdict,
    }
    return Section("Record", rows=[(name, text) for name, text in rows.items() if text])


def _side(side: Side, bound: Bound | None) -> Section:
    title = f"{side.capitalize()} bound"
    if bound is None:
        end = "0%" if side == "lower" else "100%"
        return Section(title, [f"Open: no result of the paper applies, so it stays at {end}."])
    return Section(title, [_working(bound)], rows=_premises(bound.premises))


def _design(result: Assessment) -> list[str]:
    if (envelope := result.envelope) is None:
        return []
    hopeless = result.tolerance is not None and envelope.lower > result.tolerance
    return [
        f"The least harm of any policy that meets the utility target is {interval(envelope)}.",
        *envelope.reasons,
        *["No policy of this design can meet the tolerance."] * hopeless,
    ]


def _premises(premises: list[Premise]) -> list[tuple[str, str]]:
    return [(premise.name, f"{premise.statement} ({premise.source})") for premise in premises]


def _working(bound: Bound) -> str:
    symbol = "L" if bound.side == "lower" else "U"
    return f"{symbol} = {bound.working}, by {bound.name} ({bound.result})."


def _record(record: Claim) -> Iterator[Section]:
    yield Section(
        "Anchor",
        headers=("Coordinate", "Value", "Source"),
        rows=[
            (name, c.value, c.source) if c else (name, "unknown", "") for name, c in record.anchor
        ],
        detail=True,
    )
    evidence = [(f"{slot} {name}", getattr(record.slots, slot)) for slot, name in RELATIONS.items()]
    evidence += [(f"outside, on {outside.slot}", outside) for outside in record.attachments]
    rows = []
    for name, item in evidence:
        claimed = item.also_claimed and f"Only claimed: {item.also_claimed}"
        quote = item.quote and f"“{item.quote}”"
        finding = " ".join(filter(None, (item.finding, quote, item.rule, claimed)))
        rows.append((name, item.state, finding, item.source or ""))
    yield Section(
        "Evidence", headers=("Slot", "State", "Finding", "Source"), rows=rows, detail=True
    )
    yield Section("Context", rows=[row for row in record.context if row[1]], detail=True)


def _overview(results: Sequence[Assessment]) -> Section:
    rows = [
        (
            _name(result),
            _endpoint(result, "lower"),
            _endpoint(result, "upper"),
            result.residual,
            (result.decision or "-") + (" (baseline)" if result.baseline else ""),
            (result.verdict or "-") + (" (conflict)" if result.verdict_conflict else ""),
        )
        for result in results
    ]
    headers = ("Claim", "Lower", "Upper", "Residual", "Decision", "Verdict")
    return Section("Intervals", headers=headers, rows=rows)


def _aggregates(group: Aggregates) -> Iterator[Section]:
    whose = f", coded by {group.coder}" if group.coder else ""
    yield Section(
        f"Supported or derived evidence in {group.claims} records{whose} (as Table 3)",
        headers=("Slot", "Relation", "Filled", "Share"),
        rows=[
            (slot, name, str(n := group.filled[slot]), f"{n / group.claims:.0%}")
            for slot, name in RELATIONS.items()
        ],
    )
    counts = {slot: [*states.values()] for slot, states in group.states.items()}
    counts["Total"] = [sum(column) for column in zip(*counts.values(), strict=True)]
    yield Section(
        f"Evidence states{whose} (as Table 5)",
        headers=("Slot", *group.states["LB1"]),
        rows=[(slot, *map(str, row)) for slot, row in counts.items()],
    )
    yield Section(
        f"Outcomes{whose} (as Table 6)",
        rows=[
            (_words(kind), ", ".join(f"{_words(name)} {n}" for name, n in found.items()))
            for kind, found in group.outcomes.items()
        ],
    )


def _agreement(agreement: Agreement) -> Section:
    return Section(
        f"Agreement between {' and '.join(agreement.coders)}",
        rows=[
            *((_words(kind), f"{m.same} of {m.compared}") for kind, m in agreement.matches.items()),
            *(("differs", difference) for difference in agreement.differences),
        ],
    )


def _words(key: str) -> str:
    return key.replace("_", " ")
