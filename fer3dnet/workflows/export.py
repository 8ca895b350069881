"""`fer3dnet export`."""

import logging
from pathlib import Path

from fer3dnet.core.files import check_output
from fer3dnet.inference.export import export_onnx
from fer3dnet.inference.loading import load_network

log = logging.getLogger(__name__)


def export(checkpoint: Path, out: Path, trust: list[str]) -> None:
    """Write a checkpoint's network as ONNX."""
    check_output(out, ".onnx")
    log.info("Wrote %s and %s", out, export_onnx(load_network(checkpoint, "cpu", trust), out))
