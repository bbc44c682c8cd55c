"""What `triaudit bound draft` says."""

from triaudit.bounds.drafting.review import Review
from triaudit.reports.outline import Section, percent, shorten


def outline(review: Review) -> list[Section]:
    screening = [
        (each.document, f"{model}: {decision} ({each.reasons[model]}).")
        for each in review.documents
        for model, decision in each.decisions.items()
    ]
    screening += [
        (name, f"exclude (E6: it repeats {of}).") for name, of in review.duplicates.items()
    ]
    sections = [
        Section("Screening", rows=screening),
        Section(
            "Drafts",
            [
                f"{draft.file}\n  {shorten(draft.claim, 180)}\n  "
                + (draft.contradiction or f"Residual: {draft.residual}.")
                for draft in review.drafts
            ],
        ),
        Section(
            "Agreement between the models",
            rows=[
                (_words(kind), f"{m.same} of {m.compared} ({percent(m.same / m.compared)})")
                for kind, m in review.agreement.items()
                if m.compared
            ]
            + [("differs", difference) for difference in review.disagreements],
        ),
        _batches(review),
        Section(
            "What the models gave",
            rows=[
                (model, ", ".join(f"{_words(kind)} {n}" for kind, n in tally.items()))
                for model, tally in review.tallies.items()
            ],
        ),
        Section("Next", _next(review)),
    ]
    return [section for section in sections if section.lines or section.rows]


def _batches(review: Review) -> Section:
    if len(review.batches) < 2:
        return Section("")
    kinds = ("positive", "zero", "unresolved")
    moving = max(n for n, batch in enumerate(review.batches, 1) if not batch.settled)
    return Section(
        "Residuals, as batches are added",
        [
            f"The shares stopped moving at batch {moving + 1}."
            if moving < len(review.batches)
            else "The shares are not shown to have stopped moving; add documents."
        ],
        headers=("Documents", "Claims", *map(str.capitalize, kinds)),
        rows=[
            (str(b.documents), str(b.claims), *(percent(b.shares.get(kind)) for kind in kinds))
            for b in review.batches
        ],
    )


def _next(review: Review) -> list[str]:
    advanced = sum(each.advanced for each in review.documents)
    return [
        f"{advanced} of {len(review.documents)} documents were included, and gave"
        f" {len(review.drafts)} model-coded drafts.",
        "Check each against its source, add `reviewed = true` at its top, and run `triaudit bound`."
        if review.drafts
        else "A claim needs a safeguard, an outcome, and a comparison or proof that can be quoted."
        " If the documents have them, try a stronger model.",
        *["Some replies were cut off; a higher --max-new-tokens may recover them."]
        * any("cut_off" in tally for tally in review.tallies.values()),
    ]


def _words(key: str) -> str:
    return key.replace("_", " ")
