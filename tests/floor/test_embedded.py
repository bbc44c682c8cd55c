import numpy as np
import pytest

from triaudit.floor.decoder import entropy_and_classes
from triaudit.floor.embedded import embedded_floor
from triaudit.registry.families import load_family
from triaudit.registry.loading import locate


def test_the_floor_is_what_the_embedding_keeps_of_the_label():
    family = load_family(locate("families", "humaneval"))
    ids = [task.id for task in family.tasks]
    clean, unrelated = np.random.default_rng(0).normal(size=(2, len(ids), 8))
    kept = embedded_floor(family, ids, clean, clean + 1e-3)
    assert kept.nats == pytest.approx(entropy_and_classes(family, "full")[0])
    assert embedded_floor(family, ids, clean, unrelated).nats == 0
    assert embedded_floor(family, ids, 0 * clean, 0 * clean).nats == 0
