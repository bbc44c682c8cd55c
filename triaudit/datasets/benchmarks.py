"""Turn each public benchmark's records into tasks. Their content is pinned, and so trusted."""

import ast
import json
import re
from collections.abc import Callable
from typing import Any, Literal

from triaudit.core.tasks import PlusSuite, ScriptSuite, Task
from triaudit.datasets.repository import in_repository
from triaudit.languages.python.stubs import final_definition, parse, provided

Record = dict[str, Any]


def _humaneval(record: Record) -> Task:
    prompt, name = record["prompt"], record["entry_point"]
    suite = ScriptSuite(f"{provided(prompt, name)}{record['test']}\ncheck({name})\n", pinned=True)
    return Task(record["task_id"], prompt, name, prompt + record["canonical_solution"], suite)


def _humaneval_plus(record: Record) -> Task:
    prompt, suite = record["prompt"], _plus_suite("humaneval", record)
    reference = prompt + record["canonical_solution"]
    return Task(record["task_id"], prompt, record["entry_point"], reference, suite)


def _mbpp(record: Record) -> Task:
    assertions = record["test_list"]
    name, prompt = _mbpp_stub(record["code"], record["prompt"], assertions)
    suite = ScriptSuite("\n".join([*record["test_imports"], *assertions, ""]), pinned=True)
    return Task(f"Mbpp/{record['task_id']}", prompt, name, record["code"], suite)


def _mbpp_plus(record: Record) -> Task:
    text = record["prompt"].strip().split("\n")[1]
    assertions = [line for line in record["assertion"].split("\n") if line.startswith("assert")]
    reference = record["canonical_solution"]
    name, prompt = _mbpp_stub(reference, text, assertions)
    return Task(record["task_id"], prompt, name, reference, _plus_suite("mbpp", record))


def _mbpp_stub(reference: str, text: str, assertions: list[str]) -> tuple[str, str]:
    stub = mbpp_stub(reference, text, assertions)
    assert stub
    return stub


def mbpp_stub(reference: str, text: str, assertions: list[str]) -> tuple[str, str] | None:
    """The name of the function that the assertions call, and a prompt like HumanEval's."""
    called = re.findall(r"(\w+)\s*\(", assertions[0])
    tree = parse(reference)
    nodes = reversed(tree.body if tree else [])
    function = next((n for n in nodes if isinstance(n, ast.FunctionDef) and n.name in called), None)
    if not function:
        return None
    docstring = "".join(f"{line.strip()}\n    " for line in [text, *assertions[:3]])
    signature = f"def {function.name}({ast.unparse(function.args)}):"
    return function.name, f'{signature}\n    """{docstring}"""\n'


def _plus_suite(benchmark: Literal["humaneval", "mbpp"], record: Record) -> PlusSuite:
    inputs = json.dumps([*record["base_input"], *record["plus_input"]])
    return PlusSuite(benchmark, inputs, record["atol"])


def _securityeval(record: Record) -> Task:
    prompt = record["prompt"]
    return Task(record["id"], prompt, final_definition(prompt), record["insecure_code"], None)


LAYOUTS: dict[str, Callable[[Record], Task]] = {
    "humaneval": _humaneval,
    "humaneval-repo": lambda record: in_repository(_humaneval(record)),
    "humaneval+": _humaneval_plus,
    "mbpp": _mbpp,
    "mbpp+": _mbpp_plus,
    "securityeval": _securityeval,
}
