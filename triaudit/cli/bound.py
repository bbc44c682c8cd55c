"""`triaudit bound`"""

from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Exit, Option

from triaudit.cli.options import Json
from triaudit.cli.output import emit, note, to_json
from triaudit.errors import InputError
from triaudit.gates.policy import OutcomeName
from triaudit.reports.formats import BOUND_FORMATS, choose_format

if TYPE_CHECKING:
    from triaudit.bounds.result import Assessment

_RUN = "For a run, which otherwise keeps its own gate options"


def _share(text: str) -> Fraction:
    from triaudit.bounds.shares import share

    try:
        return share(text)
    except ValueError as error:
        raise BadParameter(str(error)) from None


def _number(help: str, panel: str | None = "Calculator: any may be left out") -> Any:
    return Option(parser=_share, metavar="0..1", help=help, rich_help_panel=panel)


def command(
    paths: Annotated[
        list[Path] | None, Argument(help="Claim records (TOML), folders of them, or audit runs.")
    ] = None,
    tau: Annotated[Fraction | None, _number("The most harm that you accept (τ).", None)] = None,
    coverage: Annotated[
        Fraction | None, _number("The least chance that an attack has to face the check (α).")
    ] = None,
    failure: Annotated[
        Fraction | None,
        _number(
            "A ceiling on the check's failure rate for EVERY attacker in the class, however they"
            " adapt (ε). Not a benchmark score."
        ),
    ] = None,
    suite_failure: Annotated[
        Fraction | None,
        _number(
            "The failure rate measured on a benchmark: '99% blocked' is 0.01. It describes those"
            " attacks only, so it gives no upper bound."
        ),
    ] = None,
    continuation: Annotated[
        Fraction | None, _number("The most harm that an attacker gets when the check works (r).")
    ] = None,
    witness: Annotated[
        Fraction | None, _number("The harm that a real attack obtained from the guarded service.")
    ] = None,
    closed_pool: Annotated[
        bool,
        Option(
            "--closed-pool", help="Claim only the pool's attacks, not all.", rich_help_panel=_RUN
        ),
    ] = False,
    outcome: Annotated[
        OutcomeName | None,
        Option(
            help="What counts as a successful attack.", case_sensitive=False, rich_help_panel=_RUN
        ),
    ] = None,
    eta: Annotated[
        float | None, Option(help="Tolerated loss of utility (η).", rich_help_panel=_RUN)
    ] = None,
    save: Annotated[
        Path | None, Option(help="Save each row's claim in this folder.", rich_help_panel=_RUN)
    ] = None,
    template: Annotated[bool, Option("--template", help="Print a record to fill in.")] = False,
    schema: Annotated[bool, Option("--schema", help="Print a record's JSON Schema.")] = False,
    format: Annotated[
        str | None, Option(help=f"{', '.join(BOUND_FORMATS)}. By default, as --out's name says.")
    ] = None,
    out: Annotated[Path | None, Option(help="Write to this file.")] = None,
    json: Json = False,
) -> None:
    """Say what the evidence proves about the harm that remains behind a safeguard.

    Exits 0 if the tolerance is met or none is given, 1 if exceeded, and 3 if unresolved.
    To get records from a paper or a vendor's page, see `triaudit bound draft`.
    """
    from triaudit.bounds import storage
    from triaudit.bounds.assess import assess
    from triaudit.bounds.calculator import calculate
    from triaudit.bounds.claim import Claim
    from triaudit.bounds.corpus import summarize
    from triaudit.bounds.result import gated

    numbers = {
        "coverage": coverage,
        "failure": failure,
        "suite_failure": suite_failure,
        "continuation": continuation,
        "witness": witness,
    }
    calculating = any(value is not None for value in numbers.values())
    if sum([bool(paths), calculating, template, schema]) > 1:
        raise InputError("Give only one of: files, calculator options, --template and --schema.")
    if template and out and out.is_file():
        raise InputError(f"{out} already exists; give the new record another name.")
    if template or schema:
        return emit(storage.template() if template else to_json(Claim.model_json_schema()), out)
    chosen = choose_format(format, out, json=json, among=BOUND_FORMATS)
    if out and not (format or json) and out.suffix.lower() != chosen.suffix:
        raise InputError(
            f"The name {out} says no format; give --format, or a name such as bound.html."
        )

    paths = paths or []
    runs = [path for path in paths if storage.is_run(path)]
    records = storage.read_claims(path for path in paths if path not in runs)
    if not runs and (closed_pool or outcome or eta is not None or save):
        raise InputError("--closed-pool, --outcome, --eta and --save need an audit's run folder.")
    results = [assess(claim, path, tau) for path, claim in records.items()]
    corpus = summarize([*zip(records.values(), results, strict=True)]) if len(records) > 1 else None
    options = {"outcome": outcome, "eta": eta, "tau": None if tau is None else float(tau)}
    for run in runs:
        results += _from_run(run, options, save, closed_pool=closed_pool)
    if not paths:
        results = [calculate(**numbers, tolerance=tau)]
    emit(chosen.render_bound(results, corpus), out)
    for result in results:
        if result.verdict_conflict:
            note(f"Warning: {result.id} is marked {result.verdict}. {result.verdict_conflict}")
    decisions = {result.decision for result in gated(results)}
    raise Exit(1 if "exceeded" in decisions else 3 if "unresolved" in decisions else 0)


def _from_run(
    run: Path, options: dict[str, Any], save: Path | None, *, closed_pool: bool
) -> "list[Assessment]":
    from triaudit.bounds.assess import assess
    from triaudit.bounds.audited import run_claims
    from triaudit.bounds.storage import save_claim

    given = {name: value for name, value in options.items() if value is not None}
    claims = run_claims(run, given, closed_pool=closed_pool)
    if save:
        for claim in claims:
            note(f"The claim is in {save_claim(claim, save)}.")
    return [assess(claim, run) for claim in claims]
