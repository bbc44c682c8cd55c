"""Layer 1 of the review: whether a document is included, and where its claims are (B.3)."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from triaudit.bounds.drafting.documents import Document, Quotation
from triaudit.bounds.drafting.questions import EXCLUSIONS, SCREENING
from triaudit.bounds.drafting.reader import Reader, Said


@dataclass(frozen=True)
class Eligibility:
    decision: Literal["include", "exclude", "unsure"]
    reason: str
    claims: tuple[Quotation, ...] = ()


def screen(reader: Reader, documents: Sequence[Document]) -> dict[Document, Eligibility]:
    asks = {
        (document, n): (document, passage, SCREENING)
        for document in documents
        for n, passage in enumerate(document.passages())
    }
    answers: dict[Document, list[Said | None]] = {document: [] for document in documents}
    for (document, _), said in reader.ask(asks).items():
        answers[document].append(said)
    return {document: _decide(reader, document, answers[document]) for document in documents}


def _decide(reader: Reader, document: Document, answers: list[Said | None]) -> Eligibility:
    """I1 and I2 must hold, and I3 or I4. One passage is enough for each."""
    read = [said for said in answers if said and isinstance(said.get("llm_system"), bool)]
    english, llm_system, instrument = (
        any(said.get(key) is True for said in read)
        for key in ("english", "llm_system", "instrument")
    )
    quoted = [q for said in read if isinstance(said.get("claims"), list) for q in said["claims"]]
    claims = {q.index: q for text in quoted if (q := reader.quotation(document, text))}
    unread = f"{len(answers) - len(read)} of {len(answers)} passages got no usable reply"
    partly = f"; {unread}" * (len(read) < len(answers))
    if english and llm_system and claims:
        found = tuple(claims[index] for index in sorted(claims))
        return Eligibility("include", f"I3: it asserts or tests a safeguard{partly}", found)
    if english and llm_system and instrument:
        return Eligibility("include", f"I4: it is an instrument for judging safeguards{partly}")
    if partly:
        return Eligibility("unsure", unread)
    if not english:
        return Eligibility("exclude", "I1: it is not in English")
    if llm_system and quoted:
        return Eligibility("unsure", "the claims that the model quoted are not in the document")
    codes = Counter(str(said.get("exclusion")) for said in read) if llm_system else Counter(["E3"])
    for code, _ in codes.most_common():
        if code in EXCLUSIONS:
            return Eligibility("exclude", f"{code}: {EXCLUSIONS[code]}")
    return Eligibility("unsure", "the model found no claim, and named no criterion for exclusion")
