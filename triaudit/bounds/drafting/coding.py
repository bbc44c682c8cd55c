"""Layer 2 of the review: a record for each claim that can be anchored (B.3, C.1).

A record holds the document's words and the model's choices among fixed values, and nothing else.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from triaudit.bounds.claim import FORMAT_VERSION, Claim
from triaudit.bounds.drafting.documents import Document, Quotation
from triaudit.bounds.drafting.numbers import held_share
from triaudit.bounds.drafting.questions import ANCHOR, BASIS, SLOTS, UTILITY, Question, wording
from triaudit.bounds.drafting.reader import Reader, Said

Candidate = tuple[Document, Quotation]

_THRESHOLD = {"safeguard": ANCHOR["safeguard"], "outcome": ANCHOR["outcome"], "basis": BASIS}
"""C1, C2, and C3 or C4."""
_REST = {k: q for k, q in (ANCHOR | SLOTS | {"utility": UTILITY}).items() if k not in _THRESHOLD}
_STATES = ("supported", "claimed", "not-applicable")


def code(reader: Reader, candidates: Sequence[Candidate]) -> dict[Candidate, Claim]:
    """A candidate with no safeguard, outcome or basis that can be quoted gets no record."""
    first = _entries(reader, candidates, _THRESHOLD)
    anchored = [each for each in candidates if first[each].keys() == _THRESHOLD.keys()]
    rest = _entries(reader, anchored, _REST)
    return {each: _record(reader.name, *each, first[each] | rest[each]) for each in anchored}


def _entries(
    reader: Reader, candidates: Sequence[Candidate], questions: Mapping[str, Question]
) -> dict[Candidate, dict[str, Said]]:
    """The answers that the document bears out, as tables of a record."""
    asks = {}
    for document in dict.fromkeys(document for document, _ in candidates):
        pairs = [(claim, key) for own, claim in candidates if own is document for key in questions]
        excerpts = document.excerpts([(claim, questions[key].text) for claim, key in pairs])
        for (claim, key), excerpt in zip(pairs, excerpts, strict=True):
            # Next to the question, the claim is what a small model quotes whatever it is asked.
            shown = f"[The claim under review: {claim.text}]\n\n{excerpt}"
            asks[document, claim, key] = document, shown, wording(questions[key])
    entries: dict[Candidate, dict[str, Said]] = {each: {} for each in candidates}
    for (document, claim, key), said in reader.ask(asks).items():
        if said and (quotation := reader.quotation(document, said.get("quote"))):
            is_evidence = key in SLOTS or key == "utility"
            entry = (
                _evidence(reader, questions[key], said, quotation.text)
                if is_evidence
                else _coordinate(said, quotation.text)
            )
            if entry:
                cited = {"source": quotation.source, "quote": quotation.text}
                entries[document, claim][key] = entry | cited
    return entries


def _coordinate(said: Said, quotation: str) -> Said:
    value = said.get("value")
    is_quoted = isinstance(value, str) and value.strip() and value in quotation
    return {"value": value if is_quoted else quotation}


def _evidence(reader: Reader, question: Question, said: Said, quotation: str) -> Said | None:
    if (state := str(said.get("state")).lower().replace(" ", "-")) not in _STATES:
        return None
    if state == "not-applicable":
        return {"state": state}
    written = {key: said[key] for key in question.numbers if said.get(key) not in (None, "")}
    numbers = {key: held_share(quotation, number) for key, number in written.items()}
    if None in numbers.values():
        reader.tally["numbers_dropped"] += 1
        return None
    reader.tally["numbers_found"] += len(numbers)
    flags = {key: said[key] for key in question.flags if isinstance(said.get(key), bool)}
    if question is SLOTS["LB1"]:
        attack = {"name": "the one quoted"} | dict.fromkeys(question.flags, False) | flags | numbers
        return {"state": state, "attacks": [attack] if numbers else []}
    return {"state": state, **numbers, **flags}


def _record(coder: str, document: Document, claim: Quotation, entries: dict[str, Said]) -> Claim:
    return Claim.model_validate(
        {
            "format_version": FORMAT_VERSION,
            "id": f"{Path(document.name).stem}-{document.key[:6]}-{claim.index + 1}",
            "claim": claim.text,
            "source": claim.source,
            "coder": coder,
            "model_coded": True,
            "anchor": {key: entries[key] for key in ANCHOR if key in entries},
            "slots": {key: entries[key] for key in SLOTS if key in entries},
            "utility": entries.get("utility", {}),
        }
    )
