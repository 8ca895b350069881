"""Which settings the user gave, as against those that are defaults."""

from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml
from hydra.conf import HydraConf
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig, OmegaConf

from fer3dnet.core.settings import flattened


def given_settings(config: DictConfig, hydra: HydraConf) -> dict[str, Any]:
    """Return the `given` and `unreferenced` of a command's settings."""
    given: dict[str, str | None] = {}
    for source, content in _chosen_files(hydra):
        listed = [each for each in content.pop("defaults", []) if isinstance(each, dict)]
        groups = [key.removeprefix("override ").lstrip("/") for each in listed for key in each]
        given |= dict.fromkeys([*flattened(content), *groups], source)
    for override in OverridesParser.create().parse_overrides(list(hydra.overrides.task)):
        names = flattened({override.key_or_group: override.value()})
        given |= dict.fromkeys(() if override.is_delete() else names, override.input_line)
    raw: Any = OmegaConf.to_container(config)
    values = flattened(raw)
    links = [each for each in values.values() if "${" in str(each)]
    for name, value in values.items():  # To choose a group is to give what its file spells out.
        group = name.partition(".")[0]
        if group in ("model", "render") and group in given and value not in (None, *links):
            given.setdefault(name, given[group])
    return {"given": given, "unreferenced": [name for name in given if name not in str(links)]}


def _chosen_files(hydra: HydraConf) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the files that stand for a command line, each with the words that chose it."""
    own = [Path(each.path) for each in hydra.runtime.config_sources if each.schema == "file"]
    chosen = [(f"--config-name {hydra.job.config_name}", f"{hydra.job.config_name}", own)]
    for group in ("ablation", "experiment"):
        if choice := hydra.runtime.choices.get(group):
            folders: list[Any] = [files("fer3dnet.conf"), *own]
            chosen.append((f"{group}={choice}", f"{group}/{choice}", folders))
    for source, name, folders in chosen:
        paths = (folder / f"{name.removesuffix('.yaml')}.yaml" for folder in folders)
        if path := next((each for each in paths if each.is_file()), None):
            yield source, yaml.safe_load(path.read_bytes()) or {}
