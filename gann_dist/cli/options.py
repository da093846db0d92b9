"""Command-line options made from settings models, so that a setting is declared once."""

from collections.abc import Callable
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import click
from click.core import ParameterSource
from pydantic.fields import FieldInfo

from gann_dist.runtime.settings import ClusterSettings
from gann_dist.settings import Settings

Decorator = Callable[[Callable[..., None]], Callable[..., None]]

_LEADING = (
    "method",
    "seeds",
    "experiment",
    "features",
    "bulge_radius",
    "disc_where",
    "environment_where",
    "galaxy",
    "format",
    "group",
    "subhalo",
    "model",
    "cuts",
    "target",
    "basis",
)


def computes(model: type[Settings] = Settings, *, overwrite: bool = True) -> Decorator:
    """Give a command an option for each of `model`'s settings, and those of the cluster."""
    fields = {name: model.model_fields[name] for name in _LEADING if name in model.model_fields}
    options = [
        _option(*field) for field in (fields | model.model_fields | ClusterSettings.model_fields).items()
    ]
    if overwrite:
        help_text = "Start again, removing only what gann wrote there."
        options.append(click.option("--overwrite", is_flag=True, help=help_text))

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def typed(options: dict[str, Any]) -> dict[str, Any]:
    """The options that the user gave. The models hold the defaults."""
    source = click.get_current_context().get_parameter_source
    return {name: value for name, value in options.items() if source(name) != ParameterSource.DEFAULT}


def _option(name: str, field: FieldInfo) -> Decorator:
    flag, kind = "--" + name.replace("_", "-"), _bare(field.annotation)
    shown: dict[str, Any] = {
        "help": field.description,
        "default": field.default,
        "show_default": bool(field.default),
    }
    if kind is bool:
        return click.option(f"{flag}/--no-{flag[2:]}" if field.default else flag, is_flag=True, **shown)
    if name == "features":
        shown["default"] = field.default and ",".join(field.default)
        return click.option(flag, metavar="NAMES", **shown)
    if get_origin(kind) is dict:
        pairs: dict[str, Any] = {
            "multiple": True,
            "metavar": (field.examples or ["VARIABLE=COLUMN"])[0],
            "callback": _pairs,
            "help": field.description,
        }
        return click.option(flag.removesuffix("s"), name, **pairs)
    if get_origin(kind) is tuple and Ellipsis in get_args(kind):
        return click.option(flag, type=_click_type(get_args(kind)[0]), multiple=True, **shown)
    return click.option(flag, type=_click_type(kind), **shown)


def _click_type(kind: Any) -> Any:
    if get_origin(kind := _bare(kind)) is Literal:
        return click.Choice(get_args(kind))
    return tuple(map(_bare, get_args(kind))) if get_origin(kind) is tuple else kind


def _bare(kind: Any) -> Any:
    while get_origin(kind) in (Union, UnionType, Annotated):
        kind = next(each for each in get_args(kind) if each is not NoneType)
    return kind


def _pairs(context: click.Context, option: click.Option, values: tuple[str, ...]) -> dict[str, str]:
    pairs = [[part.strip() for part in value.split("=", 1)] for value in values]
    if any(len(pair) < 2 for pair in pairs) or len({pair[0] for pair in pairs}) < len(pairs):
        raise click.BadParameter(f"name each one once, as {option.metavar}")
    return dict(pairs)
