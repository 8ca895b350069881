"""The base of every group of settings."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

Location = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]


class Settings(BaseModel):
    """Checked on creation, then read-only. Unknown names are errors."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def flattened(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Name nested values as overrides do, such as `model.kernel_size`."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        is_group = isinstance(value, Mapping)
        flat |= flattened(value, f"{prefix}{name}.") if is_group else {f"{prefix}{name}": value}
    return flat


def differing_settings(configs: Sequence[Mapping[str, Any]]) -> list[str]:
    """Return the names of the settings that are not the same in every configuration."""
    flat = list(map(flattened, configs))
    names = dict.fromkeys(name for config in flat for name in config)
    return [name for name in names if any(other.get(name) != flat[0].get(name) for other in flat)]


def describe_invalid(error: ValidationError, group: str = "") -> str:
    """Say what is wrong with some settings, naming each as an override would."""
    problems = []
    for problem in error.errors():
        name = ".".join(filter(None, [group, *map(str, problem["loc"])]))
        is_unknown = problem["type"] in ("extra_forbidden", "unexpected_keyword_argument")
        cause = problem["msg"].removeprefix("Value error, ")
        if not problem["loc"]:
            problems.append(cause)
        elif problem["type"] == "missing" or isinstance(problem["input"], dict):
            problems.append(f"{name}: {cause}")
        else:
            cause = "there is no such setting" if is_unknown else cause
            problems.append(f"{name}={problem['input']}: {cause}")
    return "; ".join(problems)
