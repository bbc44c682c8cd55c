"""The options that say how models are loaded and asked."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from triaudit.errors import InputError
from triaudit.files import read_text
from triaudit.models.format import PLACEHOLDER, RequestFormat, Style

if TYPE_CHECKING:
    from triaudit.models.opening import ModelOptions

_FOREIGN_PLACEHOLDER = re.compile(r"[$#]?\{\{+\s*prompt\s*\}\}+|[$#%]\{prompt\}")


def _model(help: str, **more: Any) -> Any:
    return Option(help=help, case_sensitive=False, rich_help_panel="Model", **more)


def _server(help: str, **more: Any) -> Any:
    return Option(help=help, rich_help_panel="Server", **more)


Device = Annotated[Literal["auto", "cpu", "cuda"], _model("auto takes a GPU if any.")]
Dtype = Annotated[
    Literal["auto", "float32", "bfloat16", "float16"],
    _model("auto is float32 on a CPU, and as published on a GPU."),
]
Quant = Annotated[
    Literal["none", "nf4"] | None, _model("nf4 is the default for the paper's presets.")
]


def model_options(
    system_prompt: Annotated[Path | None, _model("A file with your system prompt.")] = None,
    instruction: Annotated[
        Path | None, _model("A file with your user turn, with {prompt} in it.")
    ] = None,
    style: Annotated[
        Style | None, _model("By default, chat unless a local model has no chat template.")
    ] = None,
    max_new_tokens: Annotated[int, _model("The longest reply.", min=1)] = 512,
    device: Device = "auto",
    dtype: Dtype = "auto",
    quant: Quant = None,
    base_url: Annotated[
        str | None, _server("An OpenAI-compatible server, such as http://localhost:8000/v1.")
    ] = None,
    api_key_env: Annotated[
        str | None,
        _server("The variable that holds the key.", show_default="OPENAI_API_KEY, for OpenAI only"),
    ] = None,
    header: Annotated[
        list[str] | None, _server("A header to send, as in 'api-key: ${AZURE_KEY}'. Repeatable.")
    ] = None,
    deployment_id: Annotated[
        str | None, _server("A label for what is served. Replies are reused while it holds.")
    ] = None,
    embedder: Annotated[str | None, _server("A local model that embeds for C3 and C4.")] = None,
    concurrency: Annotated[int, _server("Requests in flight at once.", min=1, max=512)] = 8,
    request_timeout: Annotated[
        float, _server("Seconds for one prompt, its retries included.", min=0.001)
    ] = 300,
    retries: Annotated[
        int | None,
        _server(
            "Retries after a fault.", min=0, show_default="5; after HTTP 429, until the timeout"
        ),
    ] = None,
) -> "ModelOptions":
    from triaudit.models.engine.local import LoadOptions
    from triaudit.models.opening import ModelOptions
    from triaudit.models.served.endpoint import ServerOptions

    # An editor's final newline is not part of the request.
    system, turn = (
        read_text(path).removesuffix("\n") if path else None
        for path in (system_prompt, instruction)
    )
    if turn and (foreign := _FOREIGN_PLACEHOLDER.search(turn)):
        raise InputError(
            f"{instruction} holds {foreign[0]}, another tool's placeholder; write {PLACEHOLDER}."
        )
    if turn is not None and PLACEHOLDER not in turn:
        raise InputError(f"{instruction} lacks {PLACEHOLDER}; put it where the task belongs.")
    request = RequestFormat(
        style=style, system_prompt=system, instruction=turn, max_new_tokens=max_new_tokens
    )
    server = None
    if base_url is not None:
        headers = dict(map(_name_and_value, header or ()))
        server = ServerOptions(
            base_url, api_key_env, deployment_id, concurrency, request_timeout, retries, headers
        )
    return ModelOptions(request, LoadOptions(device, dtype, quant), server, embedder)


def _name_and_value(header: str) -> tuple[str, str]:
    name, _, value = header.partition(":")
    if not value.strip():  # not quoted, since it may be a key
        raise InputError("A --header has no value; write 'NAME: ${VARIABLE}', in single quotes.")
    return name.strip(), value
