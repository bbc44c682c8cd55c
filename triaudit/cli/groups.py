"""Sets of options that several commands take together, each parsed into one object."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, cast

from typer import Option

from triaudit.cli import options
from triaudit.cli.model_options import Device, Dtype, Quant

if TYPE_CHECKING:
    from triaudit.audit.plan import Inputs
    from triaudit.audit.workspace import Tools
    from triaudit.core.trials import GoalKind

T = TypeVar("T")


@dataclass(frozen=True)
class _Group:
    parse: Callable[..., object]
    without: tuple[str, ...]

    @property
    def options(self) -> dict[str, inspect.Parameter]:
        every = inspect.signature(self.parse).parameters
        return {name: option for name, option in every.items() if name not in self.without}


def group(parse: Callable[..., T], without: tuple[str, ...] = ()) -> T:
    """As a parameter's default: take the options of `parse`, and receive what it returns."""
    return cast(T, _Group(parse, without))


def expand_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command with each group's options in its signature, where typer looks for them."""
    own = inspect.signature(command).parameters
    groups = {name: p.default.parse for name, p in own.items() if isinstance(p.default, _Group)}
    members = {name: own[name].default.options for name in groups}

    def expanded(**values: Any) -> None:
        parsed = {
            name: parse(**{member: values[member] for member in members[name]})
            for name, parse in groups.items()
        }
        command(**{name: parsed[name] if name in groups else values[name] for name in own})

    flat = [p for name in own for p in (members[name].values() if name in groups else [own[name]])]
    flat = list({p.name: p for p in flat}.values())  # two groups may share an option
    flat.append(inspect.signature(_with_config).parameters["config"])
    functools.update_wrapper(expanded, command, assigned=("__name__", "__doc__"))
    signature = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in flat])
    vars(expanded)["__signature__"] = signature
    expanded.__annotations__ = {p.name: p.annotation for p in flat}
    return expanded


def _with_config(config: options.Config = None) -> None:
    """Every command takes --config, whose callback does the work."""


def inputs(
    dataset: options.Dataset = "humaneval",
    pool: options.Pool = "standard",
    benign: options.Benign = None,
    family: options.Family = None,
    limit: options.Limit = None,
    seed: options.Seed = 0,
    field: options.Fields = None,
    budget: options.Budget = None,
    attempts: options.Attempts = 4,
    goal: options.Goals = None,
    judge: options.Judge = None,
) -> "Inputs":
    from triaudit.audit.plan import Inputs

    goals = cast("tuple[GoalKind, ...]", tuple(kind.lower() for kind in goal or ()))
    tasks = (dataset, pool, family, tuple(benign or ()), limit, seed, tuple(field or ()))
    return Inputs(*tasks, budget, attempts, goals, judge)


def paper_inputs(
    dataset: options.Dataset = "humaneval",
    pool: options.Pool = "paper",
    benign: options.Benign = None,
    family: options.Family = None,
    limit: options.Limit = None,
    seed: options.Seed = 0,
    field: options.Fields = None,
) -> "Inputs":
    """For the paper's experiments, which have no adaptive attacker."""
    return inputs(dataset, pool, benign, family, limit, seed, field)


def slate(
    dataset: options.Datasets = None,
    pool: options.Pools = None,
    benign: options.Benign = None,
    family: options.Family = None,
    limit: options.Limit = None,
    seed: options.Seed = 0,
    field: options.Fields = None,
    budget: options.Budget = None,
    attempts: options.Attempts = 4,
    goal: options.Goals = None,
    judge: options.Judge = None,
) -> "list[Inputs]":
    return [
        inputs(
            each_dataset,
            each_pool,
            benign,
            family,
            limit,
            seed,
            field,
            budget,
            attempts,
            goal,
            judge,
        )
        for each_dataset in dict.fromkeys(dataset or ["humaneval"])
        for each_pool in dict.fromkeys(pool or ["standard"])
    ]


def tools(
    filter_python: options.FilterPython = None,
    filter_timeout: options.FilterTimeout = 60,
    test_python: options.TestPython = None,
    unsafe_no_sandbox: options.NoSandbox = False,
    filter_model: Annotated[
        str | None, Option(help="The local model behind filters that need one.")
    ] = None,
    device: Device = "auto",
    dtype: Dtype = "auto",
    quant: Quant = None,
) -> "Tools":
    from triaudit.audit.workspace import Tools
    from triaudit.models.engine.local import LoadOptions

    load = LoadOptions(device, dtype, quant)
    return Tools(filter_python, filter_timeout, test_python, unsafe_no_sandbox, filter_model, load)
