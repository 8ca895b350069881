"""`fer3dnet export`."""

import logging
from pathlib import Path

from fer3dnet.core.files import check_output, starts_with
from fer3dnet.inference.export import export_onnx, settings_file
from fer3dnet.inference.loading import load_network

_OWN_SETTINGS = rb'{\s*"format_version": \d+,\s*"classes":'

log = logging.getLogger(__name__)


def export(checkpoint: Path, out: Path, trust: list[str]) -> None:
    """Write a checkpoint's network as ONNX."""
    settings = settings_file(out)
    for file, suffix in ((out, ".onnx"), (settings, ".json")):
        check_output(file, lambda _: starts_with(_OWN_SETTINGS, settings.resolve()), suffix)
    export_onnx(load_network(checkpoint, "cpu", trust), out)
    log.info("Wrote %s and %s", out, settings)
