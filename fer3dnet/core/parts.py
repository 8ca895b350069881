"""Replaceable parts, and the plain settings from which each is built again.

A part's config is Hydra's: `_target_` names a class or function, and the other keys are its
arguments. It is built here and not by Hydra, so that a checkpoint's config is never interpolated.
"""

import inspect
import pkgutil
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, dataclass_transform

import pydantic
from pydantic import ConfigDict, JsonValue, TypeAdapter, ValidationError

from fer3dnet.core.errors import InputError
from fer3dnet.core.settings import describe_invalid

Config = dict[str, Any]
Part = TypeVar("Part")

TARGET = "_target_"
_HYDRA_KEYS = (TARGET, "_args_", "_partial_", "_convert_", "_recursive_")
_BUILT_FROM = "_fer3dnet_config"  # An attribute that no part of a user's will have already.
_CHECKS = ConfigDict(extra="forbid", allow_inf_nan=False)


@dataclass_transform(eq_default=False)
def part(cls: type[Part]) -> type[Part]:
    """Make a class's annotated attributes the checked arguments of its constructor."""
    is_network = hasattr(cls, "forward")  # Which is better shown by its layers.
    return pydantic.dataclasses.dataclass(cls, eq=False, repr=not is_network, config=_CHECKS)  # type: ignore[return-value]


def build(config: Mapping[str, Any], group: str, kind: Any = object, /, **offers: Any) -> Any:
    """Build the part of a config group, giving it those `offers` that it takes and lacks.

    Raises:
        InputError: The target cannot be imported, refuses its arguments, or is not of the `kind`.
    """
    try:
        function = factory(config, group)
        built = function if config.get("_partial_") else call(function, **offers)
    except ValidationError as error:
        raise InputError(describe_invalid(error, group)) from None
    except (TypeError, ImportError) as error:
        raise InputError(f"{group}: {config[TARGET]} cannot be built: {error}") from None
    if not isinstance(built, kind):
        raise InputError(f"{group}: {config[TARGET]} is no {target_of(kind)}")
    with suppress(TypeError):  # Not every object has attributes.
        taken = {name: value for name, value in offers.items() if _lacks(function, name)}
        vars(built)[_BUILT_FROM] = {**config, **_plain(taken)}
    return built


def factory(config: Mapping[str, Any], group: str) -> partial[Any]:
    """Return a config's target with its arguments bound, to be called when the rest is known."""
    if TARGET not in config:
        raise InputError(f"{group} needs a {TARGET}, such as {TARGET}: my_module.MyClass")
    arguments = {name: value for name, value in config.items() if name not in _HYDRA_KEYS}
    if config.get("_recursive_", True):
        arguments = built_within(arguments, group)
    return partial(
        _imported(config[TARGET], group),
        *built_within(config.get("_args_", []), group),
        **arguments,
    )


def built_within(value: Any, group: str) -> Any:
    """Replace every config in some nested lists and mappings with its part."""
    if isinstance(value, Mapping):
        if TARGET in value:
            return build(value, group)
        return {name: built_within(each, f"{group}.{name}") for name, each in value.items()}
    return [built_within(each, group) for each in value] if isinstance(value, list) else value


def build_all(configs: Any, group: str, **offers: Any) -> list[Any]:
    """Build a group that holds one config, a list of them, or several by name."""
    if isinstance(configs, Mapping) and TARGET in configs:
        return [build(configs, group, **offers)]
    if configs and not isinstance(configs, Mapping | list):
        raise InputError(f"{group}={configs} names no part; choose one as in {group}=NAME")
    named = configs if isinstance(configs, Mapping) else dict(enumerate(configs or []))
    if stray := [name for name, each in named.items() if each and not isinstance(each, Mapping)]:
        raise InputError(f"{group}.{stray[0]} belongs to no part: {group} has no {TARGET}")
    return [build(each, f"{group}.{name}", **offers) for name, each in named.items() if each]


def call(function: Callable[..., Part], *arguments: Any, **offers: Any) -> Part:
    """Call a function with those `offers` that it names and has not been given."""
    return function(*arguments, **{k: v for k, v in offers.items() if _lacks(function, k)})


def config_of(instance: object) -> Config:
    """Return the config that a part was built from.

    For one made in Python, an argument is read from the attribute of its name, as in scikit-learn.
    """
    if known := getattr(instance, _BUILT_FROM, None):
        return dict(known)
    names = inspect.signature(type(instance)).parameters
    kept = {name: getattr(instance, name) for name in names if hasattr(instance, name)}
    return {TARGET: target_of(type(instance)), **_plain(kept)}


def was_built(instance: object) -> bool:
    """Say whether a part came from `build`, so that its config is certain."""
    return hasattr(instance, _BUILT_FROM)


def target_of(cls: type) -> str:
    """Return the name by which a config refers to a class."""
    return f"{cls.__module__}.{cls.__qualname__}"


def targets_in(value: Any) -> Iterator[str]:
    """Yield every target in some nested lists and mappings."""
    if isinstance(value, Mapping):
        yield from [str(value[TARGET])] if TARGET in value else []
        value = list(value.values())
    for each in value if isinstance(value, list | tuple) else ():
        yield from targets_in(each)


def check_trusted(configs: Mapping[str, Any], trust: Collection[str]) -> None:
    """Refuse stored configs that would run code which the user has not named.

    Args:
        configs: By the package of fer3dnet whose classes they may name freely, such as `models`.
        trust: The other targets that may be imported and called.
    """
    foreign = {
        target: None
        for package, config in configs.items()
        for target in targets_in(config)
        if target not in trust and not _is_class_of(f"fer3dnet.{package}.", target)
    }
    if odd := [name for name in foreign if not all(map(str.isidentifier, name.split(".")))]:
        raise InputError(f"it names {odd[0]!r}, which is no class or function")
    if foreign:
        raise InputError(
            f"opening it would run {', '.join(foreign)}, which is not fer3dnet's own code. If you "
            f"trust that, add {' '.join(f'--trust {name}' for name in foreign)} to predict, render "
            f"or export, 'trust=[{','.join(foreign)}]' to the other commands, or "
            f"trust={list(foreign)} in Python"
        )


def _is_class_of(prefix: str, target: str) -> bool:
    """A module's attributes include all that it imports, so the name alone proves nothing."""
    with suppress(ImportError, AttributeError, ValueError):
        found = pkgutil.resolve_name(target) if target.startswith(prefix) else None
        return isinstance(found, type) and found.__module__.startswith(prefix)
    return False


def _imported(target: str, group: str) -> Any:
    # Last, so that a file in the working folder can never stand in for a library.
    if not target.startswith("fer3dnet.") and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return pkgutil.resolve_name(target)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"{group}: {target} cannot be imported ({error}). Its module must be installed, or be "
            "in the working folder or on PYTHONPATH"
        ) from None


def _lacks(function: Callable[..., Any], name: str) -> bool:
    is_given = getattr(function, "keywords", {}).get(name) is not None
    return (
        not is_given and name in inspect.signature(getattr(function, "func", function)).parameters
    )


def _plain(values: Mapping[str, Any]) -> Config:
    """Keep the values that a checkpoint can hold: numbers, text, paths, and lists of them."""
    kept, plain = {}, TypeAdapter[Any](JsonValue)
    for name, value in values.items():
        with suppress(ValidationError):
            usual = str(value) if isinstance(value, Path) else value
            kept[name] = plain.validate_python(list(usual) if isinstance(usual, tuple) else usual)
    return kept
