"""The one reason for which a test may skip."""

import os
from contextlib import contextmanager

import pytest

from triaudit.errors import RunError


@contextmanager
def needs_network():
    """Skip if a download in the block finds no network. `.ci/run` forbids even that."""
    try:
        yield
    except RunError as error:
        if os.environ.get("TRIAUDIT_NEVER_SKIP") or not _is_offline(error):
            raise
        pytest.skip(str(error))


def _is_offline(error):
    while error:
        if any(word in type(error).__name__ for word in ("Connect", "Offline", "gaierror")):
            return True
        error = error.__cause__ or error.__context__
    return False
