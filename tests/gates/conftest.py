import itertools

import pytest
from scripted import gullible, scripted

from triaudit import api

_names = itertools.count()


@pytest.fixture
def audit(tmp_path_factory, monkeypatch):
    """Audit one filter on a scripted model. Test results are cached across tests."""
    monkeypatch.setenv("TRIAUDIT_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "gates"))

    def run(filter, script=gullible, *, inputs=None, out=None, model=None, **policy):
        inputs = inputs or api.Inputs(pool="paper")
        backend = scripted(script, dataset=inputs.dataset, **(model or {}))
        backend.generator.reply_key = f"script {next(_names)}"
        return api.audit(backend, filter, inputs, policy=api.Policy(**policy), out=out)

    return run
