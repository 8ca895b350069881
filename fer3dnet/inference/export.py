"""Export to ONNX."""

from importlib.util import find_spec
from pathlib import Path

import torch

from fer3dnet.align.views import channel_names, view_settings
from fer3dnet.core.errors import InputError
from fer3dnet.core.files import write_bytes, write_json
from fer3dnet.inference.recogniser import Recogniser

FORMAT_VERSION = 1
_INPUTS = {
    "frontal": "float32 (batch, 3, size, size) in [0, 1], of a posed face in mm",
    "maps": "float32 (batch, 7, size, size / 2), as fer3dnet render --checkpoint writes them",
}


def export_onnx(recogniser: Recogniser, path: Path) -> Path:
    """Write a graph from images to probabilities, and return the path of the settings beside it."""
    if not find_spec("onnxscript"):
        raise InputError('export needs the onnx extra: run pip install ".[onnx]" in the project')
    view = recogniser.description.view
    render = view_settings(view)
    program = torch.onnx.export(
        recogniser.calibrated,
        (torch.zeros(2, *render.shape, device=recogniser.device),),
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
        "channels": channel_names(view),
        "input": _INPUTS[render.kind],
        "render": render.model_dump(),
    }
    write_json(beside := path.with_name(f"{path.name}.json"), settings)
    return beside
