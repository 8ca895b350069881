"""The work of one composed configuration."""

import logging
import re
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from pydantic import ValidationError

from fer3dnet.cli.given import given_settings
from fer3dnet.core.cache import digest
from fer3dnet.core.errors import InputError, NoColourError, describe
from fer3dnet.core.progress import show_progress
from fer3dnet.core.settings import describe_invalid

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """A command's task function. Launchers may send it to another process.

    Attributes:
        fixed: The overrides that all the jobs of a sweep share.
        count: How many jobs there are.
    """

    command: str
    fixed: tuple[str, ...]
    count: int

    def __call__(self, config: DictConfig) -> float | None:
        """Check the settings, run the command, and return what a sweeper may optimise."""
        show_progress()
        hydra = HydraConfig.get()
        if in_sweep := hydra.mode == RunMode.MULTIRUN:
            log.info("\nJob %d of %d: %s", hydra.job.num + 1, self.count, self._name())
        try:
            if missing := sorted(OmegaConf.missing_keys(config)):
                raise InputError(f"give {' and '.join(f'{key}=...' for key in missing)}")
            values: Any = OmegaConf.to_container(config, resolve=True)
            values.pop("size", None)  # A table, from which the other groups have taken theirs.
            values["overrides"] = list(hydra.overrides.task)
            values |= given_settings(config, hydra)
            if in_sweep:
                own = self._name() if hydra.sweep.subdir == "." else str(hydra.sweep.subdir)
                values["run_dir"] = Path(values["run_dir"], own)
            with _device_limit(values):
                return self._run(values, in_sweep)
        except Exception as error:
            if in_sweep and isinstance(error, NoColourError) and hydra.runtime.choices["ablation"]:
                log.warning("This row is left out, since no training scan has colour")
                return None
            if in_sweep:  # Hydra goes on to the next job, and shows no error until the last ends.
                log.error("Job %s failed: %s", self._name(), describe(error))
            raise

    def _name(self) -> str:
        """Name a sweep's job after the settings that the sweep gave it."""
        swept = [item for item in HydraConfig.get().overrides.task if item not in self.fixed]
        name = re.sub(r"[^\w.+-]+", "-", "_".join(item.lstrip("+") for item in swept)) or "job"
        return name if len(name) < 100 else f"{name[:90]}-{digest(swept)[:8]}"

    def _run(self, values: dict[str, Any], in_sweep: bool) -> float | None:
        from fer3dnet.workflows import settings

        kind = {
            "train": settings.TrainSettings,
            "prepare": settings.TrainSettings,
            "synthesize": settings.SynthesizeSettings,
            "evaluate": settings.EvaluateSettings,
            "baseline": settings.BaselineSettings,
        }[self.command]
        try:
            checked = kind(**values)
        except ValidationError as error:
            raise InputError(describe_invalid(error)) from None
        workflow = getattr(import_module(f"fer3dnet.workflows.{self.command}"), self.command)
        return workflow(checked, in_sweep) if self.command == "train" else workflow(checked)


def _device_limit(values: dict[str, Any]) -> AbstractContextManager[None]:
    """Keep all of a `trainer=cpu` job off the GPU, even in a command that trains nothing."""
    if values.get("trainer", {}).get("accelerator") != "cpu":
        return nullcontext()
    from fer3dnet.core.hardware import CPU, using

    return using(CPU)
