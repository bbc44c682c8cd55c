"""The bound that each filter realizes, beside the floor of the dataset's family."""

from collections.abc import Sequence
from contextlib import ExitStack

from triaudit.audit.plan import Inputs, make_plan
from triaudit.audit.screening import open_guards
from triaudit.audit.workspace import Tools, open_workspace
from triaudit.errors import InputError
from triaudit.estimators.entropy import gzip_bound
from triaudit.filtering.loading import FilterSpec
from triaudit.floor.measure import FilterBound, FloorResult, family_floor
from triaudit.gates.rows import IDENTITY, Screening
from triaudit.progress import Progress
from triaudit.registry.families import Family


def measure_floor(
    filters: FilterSpec | Sequence[FilterSpec] = (),
    inputs: Inputs = Inputs(),
    *,
    eta: float = 0.05,
    tools: Tools = Tools(),
    progress: Progress | None = None,
) -> FloorResult:
    """The floor of a dataset's family, and the bound that identity and each filter realize."""
    specs = [filters] if isinstance(filters, str) or callable(filters) else filters
    with open_workspace(tools, progress) as workspace, ExitStack() as stack:
        plan = make_plan(inputs.for_the_paper(), workspace)
        if (family := plan.setting.family) is None:
            raise InputError(f"The floor needs Python stubs, and {inputs.dataset} holds others.")
        result = family_floor(family, eta)
        [guards] = open_guards([plan], [IDENTITY, *specs], workspace, stack)
    identity = guards[0].screening.decoder
    assert identity
    result.most_reduction = max(identity.lower_bound - result.floor, 0)
    result.filters = [
        _filter_bound(guard.screening, identity.lower_bound, family, eta) for guard in guards
    ]
    if references := [task.reference for task in plan.tasks.values() if task.reference]:
        result.gzip_bound = gzip_bound(references)
    result.notes += [
        f"The filter {each.filter} is declared random, so the floor does not apply to it."
        for each in result.filters
        if each.lower_bound is None
    ]
    return result


def _filter_bound(
    screening: Screening, unfiltered: float, family: Family, eta: float
) -> FilterBound:
    errors = screening.decoder
    if errors is None:
        return FilterBound(filter=screening.filter)
    return FilterBound(
        filter=screening.filter,
        clean_error=errors.clean.rate,
        perturbed_error=errors.perturbed.rate,
        worst_perturbation=errors.perturbed.perturbation,
        lower_bound=errors.lower_bound,
        reduction=unfiltered - errors.lower_bound,
        keeps_examples=errors.worst.errors <= family.error_limit(eta) * errors.worst.tasks,
    )
