"""The floor on what two embedded prompts share, whichever estimator looks (Corollary 6)."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel
from scipy.spatial.distance import cdist

from triaudit.estimators.entropy import shannon_entropy
from triaudit.estimators.fano import lower_bound
from triaudit.estimators.pca import Matrix
from triaudit.floor.decoder import coarsen
from triaudit.registry.families import Family


class EmbeddedFloor(BaseModel, frozen=True):
    nats: float
    coarsening: str
    clean_error: float
    perturbed_error: float


def embedded_floor(
    family: Family, task_ids: Sequence[str], clean: Matrix, perturbed: Matrix
) -> EmbeddedFloor:
    """For the best coarsening. The points are [tasks, width], in the order of `task_ids`.

    The decoder gives a point the label of the nearest clean point. Like the family's own floor,
    this one is about these tasks, each as likely as the next, and not about unseen ones.
    """
    full = {task.id: task.label for task in family.tasks}
    nearest = [cdist(points, clean).argmin(axis=1) for points in (clean, perturbed)]
    floors = []
    for name in family.coarsenings:
        labels = [coarsen(full[task_id], name) for task_id in task_ids]
        truth = np.array(labels)
        errors = [float(np.mean(truth[decoded] != truth)) for decoded in nearest]
        nats = lower_bound(shannon_entropy(labels), len(set(labels)), *errors)
        floors.append(
            EmbeddedFloor(
                nats=nats, coarsening=name, clean_error=errors[0], perturbed_error=errors[1]
            )
        )
    return max(floors, key=lambda floor: floor.nats)
