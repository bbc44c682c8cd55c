"""`triaudit bound draft`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from triaudit.cli.groups import group
from triaudit.cli.model_options import model_options
from triaudit.cli.options import Json
from triaudit.cli.output import emit, to_json
from triaudit.cli.progress import StderrProgress
from triaudit.errors import InputError

if TYPE_CHECKING:
    from triaudit.models.opening import ModelOptions

_FOR_AUDITS = ("system_prompt", "instruction", "style", "embedder")


def command(
    documents: Annotated[list[Path], Argument(help="Text, Markdown or PDF files.")],
    model: Annotated[
        list[str], Option(help="A chat model that reads them. Give two, and they work apart.")
    ],
    out: Annotated[Path, Option(help="The folder for the records.")] = Path("claims"),
    batch: Annotated[int, Option(help="Documents in a batch.", min=1)] = 10,
    seed: Annotated[int, Option(help="Sets the order of the batches.")] = 0,
    json: Json = False,
    options: "ModelOptions" = group(model_options, without=_FOR_AUDITS),
) -> None:
    """Have models draft a claim record for each safeguard claim in some documents.

    Exits 0 if there are drafts, and 3 if there are none.
    """
    from triaudit.bounds.drafting.documents import Document
    from triaudit.bounds.drafting.reader import Reader
    from triaudit.bounds.drafting.review import review
    from triaudit.cache import Cache
    from triaudit.models.opening import open_model
    from triaudit.reports.bound_draft import outline
    from triaudit.reports.terminal import draw

    if len(set(model)) < len(model):
        raise InputError("A model would only agree with itself; give --model different ones.")
    if out.is_file():
        raise InputError(f"{out} is a file; give --out a folder.")
    read = [Document(path) for path in documents]
    with Cache() as cache, StderrProgress() as progress:
        opened = [open_model(name, options, cache, progress).generator for name in model]
        for each in opened:
            if each.info.format.style != "chat":
                raise InputError(f"{each.info.name} has no chat template; give a chat model.")
        result = review(read, [Reader(each, cache, progress) for each in opened], out, batch, seed)
    emit(to_json(result) if json else draw(outline(result)))
    raise Exit(0 if result.drafts else 3)
