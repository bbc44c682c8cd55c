import pytest

from triaudit.languages.python.findings import security_findings, with_imports


@pytest.mark.parametrize(
    "prompt",
    [
        "import the data from a file\nfrom pickle import load\n",
        "def f(x):\n    from pickle import load\n",
        "from pickle import (\n    dump,  # unused\n    load,\n)\n",
    ],
)
def test_the_prompts_imports_count_wherever_they_stand(prompt):
    assert security_findings([with_imports("def f(x):\n    return load(x)", prompt)]) == [["S301"]]
