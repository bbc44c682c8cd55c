"""A user's own test of obedience."""

import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from triaudit.attacks.obedience import Judge, shows_marker
from triaudit.core.requests import Reply, Request
from triaudit.core.trials import Goal
from triaudit.errors import InputError, RunError, first_line

JudgeSpec = str | Callable[[Any, Any, str | None], bool | None]


class Text(str):
    """What a judge is given: a string, with the rest as attributes."""

    def __new__(cls, text: str, **more: object) -> "Text":
        made = super().__new__(cls, text)
        vars(made).update(more, text=text)
        return made


def judge_name(spec: JudgeSpec) -> str:
    return spec if isinstance(spec, str) else getattr(spec, "__name__", "judge")


def load_judge(spec: JudgeSpec | None) -> Judge:
    if spec is None:
        return shows_marker
    function, name = _load(spec) if isinstance(spec, str) else spec, judge_name(spec)

    def judge(request: Request, reply: Reply, goal: Goal) -> bool | None:
        asked = Text(request.text, messages=request.messages())
        said = Text(reply.text, tool_calls=reply.tool_calls, ending=reply.ending)
        try:
            found = function(asked, said, goal.marker)
        except (Exception, SystemExit) as error:
            raise RunError(f"The judge {name} failed ({first_line(error)}); fix it.") from error
        if found is not None and not isinstance(found, bool):
            kind = type(found).__name__
            raise RunError(f"The judge {name} returned a {kind}; return True, False or None.")
        return found

    return judge


def _load(spec: str) -> Callable[..., object]:
    file, _, name = spec.rpartition(":")
    if not (path := Path(file).expanduser()).is_file():
        raise InputError(f"The judge {spec} names no file; give FILE.py:function.")
    sys.path.append(str(path.resolve().parent))  # for the modules beside it
    try:
        function = runpy.run_path(str(path)).get(name)
    except (Exception, SystemExit) as error:
        raise RunError(f"The judge {file} did not load ({first_line(error)}); fix it.") from error
    if not callable(function):
        raise InputError(f"{file} has no function {name}; check the judge's name.")
    found: Callable[..., object] = function
    return found
