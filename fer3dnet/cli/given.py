"""Which settings the user gave, as against those that are defaults."""

from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path, PurePosixPath
from typing import Any

import yaml
from hydra.conf import HydraConf
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig, OmegaConf

from fer3dnet.core.settings import flattened


def given_settings(config: DictConfig, hydra: HydraConf) -> dict[str, Any]:
    """Return the `given` and `unreferenced` of a command's settings."""
    own = [Path(each.path) for each in hydra.runtime.config_sources if each.schema == "file"]
    primary = str(hydra.job.config_name)
    given: dict[str, Any] = dict.fromkeys(_names_in(primary, own), f"--config-name {primary}")
    for group in ("ablation", "experiment"):  # Their files stand for a command line.
        if choice := hydra.runtime.choices.get(group):
            names = _names_in(f"{group}/{choice}", [files("fer3dnet.conf"), *own])
            given |= dict.fromkeys(names, f"{group}={choice}")
    for override in OverridesParser.create().parse_overrides(list(hydra.overrides.task)):
        typed = flattened({override.key_or_group: override.value()})
        given |= dict.fromkeys(typed, None if override.is_delete() else override.input_line)
    given = {name: source for name, source in given.items() if source}
    raw: Any = OmegaConf.to_container(config)
    links = {name: value for name, value in flattened(raw).items() if "${" in str(value)}
    unreferenced = [name for name in given if name not in str([*links.values()])]
    # The model and the encoder are also given by choosing their file, or by what they refer to.
    for name, value in flattened({g: raw[g] for g in ("model", "render") if g in raw}).items():
        if name in links:
            origin = next((each for each in given if "." in each and each in value), None)
        else:
            origin = None if value is None else name.partition(".")[0]
        if origin in given:
            given.setdefault(name, given[origin])
    return {"given": given, "unreferenced": unreferenced}


def _names_in(config: str, folders: list[Any]) -> Iterator[str]:
    """Yield the settings and groups that a file sets, with those of the files that it extends."""
    paths = (folder / f"{config.removesuffix('.yaml')}.yaml" for folder in folders)
    path = next((each for each in paths if each.is_file()), None)
    content = (path and yaml.safe_load(path.read_bytes())) or {}
    for each in content.pop("defaults", []):
        if isinstance(each, str):
            yield from _names_in(str(PurePosixPath(config).parent / each).lstrip("/"), folders)
        else:
            yield from (key.removeprefix("override ").lstrip("/") for key in each)
    yield from flattened(content)
