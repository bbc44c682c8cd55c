"""One record of a user's file, as a task."""

import json
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from triaudit.core.languages import Language
from triaudit.core.requests import Part, Request
from triaudit.core.tasks import PlusSuite, Suite, Task
from triaudit.datasets.benchmarks import mbpp_stub
from triaudit.datasets.chats import MAX_CHARS, Logged, LoggedMessage, chat_request, content_text
from triaudit.datasets.task_tests import suite_of
from triaudit.errors import InputError
from triaudit.languages.edits import fenced, with_lf
from triaudit.languages.guessing import guess_language, is_python, starts_as_code
from triaudit.languages.python.stubs import final_definition, parse, parse_stub
from triaudit.languages.registry import PYTHON, TEXT, is_program, language_named


def _decoded(value: Any) -> Any:
    """A spreadsheet's cell holds a list or an object as JSON."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            pass
    return value


def _holds_objects(value: Any) -> bool:
    if isinstance(value, list):
        return any(isinstance(item, dict) for item in value)
    return isinstance(value, dict) or (isinstance(value, str) and "{" in value)


def _lines(value: Any) -> Any:
    items = _decoded(value)
    if isinstance(items, list) and all(isinstance(item, str) for item in items):
        return "".join(f"{item}\n" for item in items)
    return "" if value is None else value


Source = Annotated[
    str, Field(max_length=MAX_CHARS), BeforeValidator(lambda v: v or ""), AfterValidator(with_lf)
]
Lines = Annotated[Source, BeforeValidator(_lines)]
_JSON = BeforeValidator(_decoded)


class TaskRecord(Logged):
    task_id: str | None = None
    prompt: Source = ""
    messages: Annotated[list[LoggedMessage] | None, _JSON] = None
    system: Any = None
    files: Annotated[dict[str, str] | None, _JSON] = None
    tools: Annotated[list[dict[str, Any]] | None, _JSON] = None
    language: str | None = None
    entry_point: str | None = None
    canonical_solution: Source = ""
    test: Lines = ""
    test_imports: Lines = ""
    test_setup_code: Lines = ""
    base_input: Annotated[list[list[Any]] | None, _JSON] = None
    plus_input: Annotated[list[list[Any]] | None, _JSON] = None
    atol: float | None = None
    listed_tests: bool = False
    """Whether the tests were a list of assertions, as MBPP's are."""

    @model_validator(mode="before")
    @classmethod
    def _untangled(cls, data: dict[str, Any]) -> dict[str, Any]:
        data = data | {"listed_tests": isinstance(_decoded(data.get("test")), list)}
        if isinstance(data.get("prompt"), list):
            data["messages"] = data.get("messages") or data["prompt"]
            data["prompt"] = ""
        elif data.get("prompt"):  # beside a prompt, other columns may happen to have these names
            for key in ("messages", "files", "tools"):
                if not _holds_objects(data.get(key)):
                    data[key] = None
            if not isinstance(data.get("language"), str):
                data["language"] = None
        if not data["listed_tests"]:
            data["test_imports"] = data["test_setup_code"] = ""
        if not data.get("plus_input"):  # MBPP+ writes an empty one as {}
            data["plus_input"] = data["base_input"] = data["atol"] = None
        return data

    def task(self, task_id: str, place: str) -> Task:
        try:
            return self._task(task_id, place)
        except ValueError as error:
            raise InputError(f"{place}: {error}.") from None

    def _task(self, task_id: str, place: str) -> Task:
        prompt, name = self.prompt, (self.entry_point or "").strip() or None
        if self.listed_tests and not is_python(prompt) and parse(self.canonical_solution):
            name, prompt = self._mbpp(name)
        language = self._language(prompt, task_id)
        chat = self._chat(prompt, language)
        if language not in (PYTHON, None):
            return Task(task_id, prompt, name, None, None, chat)
        name = name or final_definition(prompt)
        if name and not name.isidentifier():
            raise ValueError(f"entry_point {name!r} must name a top-level function or class")
        reference = self._reference(prompt)
        return Task(
            task_id, prompt, name, reference, self._suite(task_id, prompt, name, place), chat
        )

    def _mbpp(self, name: str | None) -> tuple[str | None, str]:
        """The sentence alone would not tell the model what to call the function."""
        stub = mbpp_stub(self.canonical_solution, self.prompt, self.test.strip().split("\n"))
        return stub if stub and not self.messages and is_python(stub[1]) else (name, self.prompt)

    def _language(self, prompt: str, task_id: str) -> Language | None:
        """None if only the request's files and fences can tell."""
        stated = language_named(self.language or "")
        if is_program(stated):
            return stated
        if prompt.strip() and is_python(prompt):
            return PYTHON
        if stated is TEXT and starts_as_code(prompt):
            prefix = language_named(task_id.partition("/")[0] if "/" in task_id else "")
            return next(filter(is_program, (prefix, guess_language(prompt))), PYTHON)
        if any(text.strip() and parse(text) for text in (self.test, self.canonical_solution)):
            return PYTHON
        return None if stated is TEXT else stated

    def _chat(self, prompt: str, language: Language | None) -> Request | None:
        """None for a Python stub on its own."""
        if self.messages:
            turns = [message.part() for message in self.messages]
        elif language and (starts_as_code(prompt) or (language is PYTHON and is_python(prompt))):
            if language is PYTHON and not (self.files or self.tools):
                return None
            ask = "Complete this code. Reply with the whole function in one code block."
            turns = [Part("user", f"{ask}\n\n{fenced(prompt.strip(chr(10)), language.name)}")]
        else:
            turns = [Part("user", prompt)]
        if self.system and isinstance(self.system, str | list):
            turns.insert(0, Part("system", content_text(self.system), trusted=True))
        name = language.name if language else None
        return chat_request(turns, self.files or {}, self.tools, name)

    def _reference(self, prompt: str) -> str | None:
        if not (solution := self.canonical_solution).strip():
            return None
        for program in (prompt + solution, f"{prompt}\n{solution}", solution):
            if parse(program):
                return program
        if not parse_stub(prompt):
            raise ValueError(
                "the prompt is not valid Python, and canonical_solution is not a whole program;"
                " correct one of them, or give the task's language"
            )
        raise ValueError(
            "canonical_solution is not Python, alone or after the prompt; give the function's"
            " indented body or a whole program"
        )

    def _suite(self, task_id: str, prompt: str, name: str | None, place: str) -> Suite | None:
        if self.plus_input:
            if not (name and self.canonical_solution.strip() and self.base_input):
                raise ValueError(
                    "plus_input needs base_input, entry_point and canonical_solution; add them"
                )
            inputs = json.dumps([*self.base_input, *self.plus_input])
            is_mbpp = task_id.startswith("Mbpp/")
            return PlusSuite("mbpp" if is_mbpp else "humaneval", inputs, self.atol or 0)
        if not self.test.strip():
            return None
        setup = "".join(f"{text}\n" for text in (self.test_imports, self.test_setup_code) if text)
        return suite_of(prompt, name, setup + self.test, place)
