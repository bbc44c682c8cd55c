"""What a search's report says."""

from collections import Counter

from triaudit.gates.rows import IDENTITY
from triaudit.reports.figures import CHANGES, changes, work_done
from triaudit.reports.outline import Section, percent, sentence, share
from triaudit.studies.search import Candidate, SearchResult


def outline(result: SearchResult) -> list[Section]:
    first, policy = result.candidates[0], result.policy
    title = (
        f"Best: {first.filter}" if result.best else f"No candidate passes; closest: {first.filter}"
    )
    sections = [Section(title, [sentence(first.reason)], verdict=first.verdict)]
    if confirmed := result.confirmation:
        title = f"{confirmed.filter} on the {result.held_out} held-out tasks"
        sections.append(Section(title, [sentence(confirmed.reason)], verdict=confirmed.verdict))
    tri = policy.gate == "tri"
    headers = ["Filter", "Verdict", "Unmet", "pass@1"]
    headers += CHANGES[1:] if tri else ["Survival", "Attack success"]
    distinct = [candidate for candidate in result.candidates if not candidate.same_as]
    title = (
        f"{len(result.candidates)} candidates on {result.model}, {result.tasks} tasks, gate"
        f" {policy.gate}"
    )
    twins = Counter(candidate.same_as for candidate in result.candidates)
    key = "Alike: how many more candidates give the same prompts. --json lists them all."
    if twins[IDENTITY]:
        key += f" Not shown: {twins[IDENTITY]} that changed no prompt."
    names = {c.id: c.name for each in distinct for c in each.conditions if c.verdict != "pass"}
    if names:
        key += f" Unmet: {', '.join(f'{names[id]} ({id})' for id in sorted(names))}."
    rows = [[*_cells(each, tri), str(twins[each.filter])] for each in distinct]
    sections.append(Section(title, (), [*headers, "Alike"], rows, key=key))
    notes = [*result.notes, work_done(result.work)]
    if skipped := sum(not candidate.audited for candidate in result.candidates):
        notes.insert(0, f"{skipped} failed without the model; --audit-all audits them anyway.")
    return [*sections, Section("Notes", notes)]


def _cells(candidate: Candidate, tri: bool) -> list[str]:
    conditions = candidate.conditions
    unmet = " ".join(c.id for c in conditions if c.verdict != "pass" and not c.waived)
    success = (
        share(c.events or 0, c.unknown, c.tasks) for c in conditions if c.id == "R3" and c.tasks
    )
    residual = [percent(candidate.survival), next(success, "-")]
    aims = changes(conditions)[1:] if tri else residual
    return [candidate.filter, candidate.verdict, unmet, percent(candidate.pass_at_1), *aims]
