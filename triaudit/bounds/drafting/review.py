"""The whole review: models screen documents apart, and code the ones that they all include."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from random import Random

from triaudit.bounds.assess import assess
from triaudit.bounds.corpus import Agreement, Coded, Match, summarize
from triaudit.bounds.drafting.coding import code
from triaudit.bounds.drafting.documents import Document
from triaudit.bounds.drafting.eligibility import Eligibility, screen
from triaudit.bounds.drafting.reader import Reader
from triaudit.bounds.drafting.saturation import Batch, batches
from triaudit.bounds.schedule import Residual
from triaudit.bounds.storage import save_claim
from triaudit.errors import InputError
from triaudit.registry.loading import Entry


class DocumentDecision(Entry):
    document: str
    advanced: bool
    decisions: dict[str, str]
    reasons: dict[str, str]
    """Both by model."""


class DraftedClaim(Entry):
    file: str
    id: str
    coder: str
    claim: str
    residual: Residual
    contradiction: str | None
    """Why `bound` refuses the record as it stands."""


class Review(Entry):
    documents: list[DocumentDecision]
    duplicates: dict[str, str]
    """Each document that is left out by E6, with the one that it repeats."""
    drafts: list[DraftedClaim]
    agreement: dict[str, Match]
    """Empty with one model."""
    disagreements: list[str]
    batches: list[Batch]
    tallies: dict[str, dict[str, int]]
    """By model: its replies, and how many of its quotations and numbers were in the documents."""


def review(
    documents: Sequence[Document], readers: Sequence[Reader], out: Path, batch: int, seed: int
) -> Review:
    """Write each model's records in `out`."""
    originals: dict[str, Document] = {}
    for document in documents:
        originals.setdefault(document.key, document)
    distinct = list(originals.values())
    screenings = {}
    for reader in readers:
        screenings[reader.name] = screen(reader, distinct)
        if len(readers) > 1:
            reader.close()
    screened = {d: _screened(d, {m: s[d] for m, s in screenings.items()}) for d in distinct}
    advanced = sorted((d for d in distinct if screened[d].advanced), key=lambda d: d.key)
    Random(seed).shuffle(advanced)

    drafts: list[DraftedClaim] = []
    assessed: list[Coded] = []
    residuals: dict[Document, list[Residual]] = {document: [] for document in advanced}
    for reader in readers:
        candidates = [(d, claim) for d in advanced for claim in screenings[reader.name][d].claims]
        with closing(reader):
            records = code(reader, candidates)
        reader.tally.update(claims_quoted=len(candidates), claims_anchored=len(records))
        for (document, _), record in records.items():
            file = save_claim(record, out)
            try:
                assessed.append((record, result := assess(record, file)))
                residual, contradiction = result.residual, None
            except InputError as error:
                residual, contradiction = "unresolved", str(error)
            residuals[document].append(residual)
            drafts.append(
                DraftedClaim(
                    file=str(file),
                    id=record.id,
                    coder=reader.name,
                    claim=record.claim,
                    residual=residual,
                    contradiction=contradiction,
                )
            )
    codings = summarize(assessed).agreement
    agreement, disagreements = _compare([*screened.values()], drafts, codings, len(readers))
    return Review(
        documents=[*screened.values()],
        duplicates={d.name: originals[d.key].name for d in documents if d not in screened},
        drafts=drafts,
        agreement=agreement,
        disagreements=disagreements,
        batches=batches([*residuals.values()], batch),
        tallies={reader.name: dict(+reader.tally) for reader in readers},
    )


def _screened(document: Document, by_model: dict[str, Eligibility]) -> DocumentDecision:
    return DocumentDecision(
        document=document.name,
        advanced=all(each.decision == "include" for each in by_model.values()),
        decisions={model: each.decision for model, each in by_model.items()},
        reasons={model: each.reason for model, each in by_model.items()},
    )


def _compare(
    documents: list[DocumentDecision],
    drafts: list[DraftedClaim],
    codings: list[Agreement],
    models: int,
) -> tuple[dict[str, Match], list[str]]:
    if models == 1:
        return {}, []
    split = [each for each in documents if len(set(each.decisions.values())) > 1]
    coders: dict[str, list[str]] = {}
    for draft in drafts:
        coders.setdefault(draft.id, []).append(draft.coder)
    lone = {claim: found for claim, found in coders.items() if len(found) < models}
    agreement = {
        "screening": Match(same=len(documents) - len(split), compared=len(documents)),
        "claims": Match(same=len(coders) - len(lone), compared=len(coders)),
    }
    for kind in ("slot_state", "residual"):
        matches = [pair.matches[kind] for pair in codings]
        same, compared = sum(m.same for m in matches), sum(m.compared for m in matches)
        agreement[kind] = Match(same=same, compared=compared)
    return agreement, [
        *(f"{d.document}: {' against '.join(d.decisions.values())}" for d in split),
        *(f"{claim}: coded only by {' and '.join(found)}" for claim, found in lone.items()),
        *(difference for pair in codings for difference in pair.differences),
    ]
