"""Export to ONNX."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch

from fer3dnet.core.errors import InputError
from fer3dnet.core.files import write_bytes, write_json
from fer3dnet.core.parts import config_of
from fer3dnet.inference.recogniser import Recogniser

FORMAT_VERSION = 2


def settings_file(graph: Path) -> Path:
    """Return the file beside a graph that holds its classes and its encoder's settings."""
    return Path(f"{graph}.json")


def export_onnx(recogniser: Recogniser, path: Path) -> None:
    """Write a graph from images to probabilities, and its `settings_file`."""
    if not find_spec("onnxscript"):
        raise InputError('export needs the onnx extra: run pip install ".[onnx]" in the project')
    encoder = recogniser.encoder
    program = torch.onnx.export(
        recogniser.calibrated,
        (torch.zeros(2, *encoder.input_shape, device=recogniser.device),),
        input_names=["images"],
        output_names=["probabilities"],
        dynamic_shapes=({0: "batch"},),
        verbose=False,
    )
    assert program is not None
    for node in program.model.graph:  # Stack traces, with the paths of this machine.
        node.metadata_props.clear()
    settings = {
        "format_version": FORMAT_VERSION,
        "classes": recogniser.classes,
        "channels": list(encoder.preview(np.zeros(encoder.shape, np.float32))),
        "input": f"float32 {('batch', *encoder.input_shape)}, from fer3dnet render --checkpoint",
        "render": config_of(encoder),
    }
    write_json(settings_file(path), settings)  # First, as a graph is known for ours by it.
    write_bytes(path, program.model_proto.SerializeToString())
