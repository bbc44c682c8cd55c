import math

import pytest

from triaudit.datasets.loading import load_tasks
from triaudit.estimators.entropy import gzip_bound, shannon_entropy


def test_shannon_entropy():
    assert shannon_entropy("aaaa") == 0
    assert shannon_entropy("aabc") == pytest.approx(1.5 * math.log(2))


def test_the_papers_gzip_bound_on_humaneval():
    bound = gzip_bound(task.reference for task in load_tasks("humaneval"))
    assert bound == pytest.approx(1739, abs=0.5)
