"""Export to ONNX."""

from importlib.util import find_spec
from pathlib import Path

import torch
from torch import nn

from fer3dnet.core.errors import InputError
from fer3dnet.core.files import write_bytes, write_json
from fer3dnet.inference.recogniser import Recogniser
from fer3dnet.render.renderer import CHANNELS

FORMAT_VERSION = 1


def export_onnx(recogniser: Recogniser, path: Path) -> Path:
    """Write a graph from images to probabilities, and return the path of the settings beside it."""
    if not find_spec("onnxscript"):
        raise InputError('export needs the onnx extra: run pip install ".[onnx]" in the project')
    renderer = recogniser.description.renderer
    program = torch.onnx.export(
        nn.Sequential(recogniser.network, nn.Softmax(1)).eval(),
        (torch.zeros(2, 3, renderer.size, renderer.size, device=recogniser.device),),
        input_names=["images"],
        output_names=["probabilities"],
        dynamic_shapes=({0: "batch"},),
        verbose=False,
    )
    assert program is not None
    for node in program.model.graph:  # Stack traces, with the paths of this machine.
        node.metadata_props.clear()
    write_bytes(path, program.model_proto.SerializeToString())
    settings = {
        "format_version": FORMAT_VERSION,
        "classes": recogniser.classes,
        "channels": CHANNELS,
        "input": "float32 (batch, 3, size, size) in [0, 1], of a posed face in mm",
        "render": renderer.model_dump(),
    }
    write_json(beside := path.with_name(f"{path.name}.json"), settings)
    return beside
