"""Finding out, before training, whether a model's checkpoint will open again."""

import io
import logging
import pickle
from dataclasses import replace

import torch
from torch import nn

from fer3dnet.core.errors import InputError
from fer3dnet.core.parts import config_of, was_built
from fer3dnet.training.checkpoint import Description

log = logging.getLogger(__name__)


def with_model(description: Description, model: nn.Module) -> Description:
    """Add the config that builds the model again, having seen a rebuilt copy answer alike.

    A model that was made in Python, and does not keep its arguments as attributes, gets no config.
    Its checkpoint then opens with `load_model(path, model=...)`.

    Raises:
        InputError: The model gives no logits, or could not be saved or reloaded.
    """
    shape, classes = description.encoder.input_shape, len(description.classes)
    sample = torch.linspace(-1, 1, 2 * torch.Size(shape).numel()).view(2, *shape)
    logits = _answer(model, sample)
    if getattr(logits, "shape", None) != (2, classes):
        raise InputError(f"the model must map {(2, *shape)} inputs to {(2, classes)} logits")
    try:
        torch.save(model.state_dict(), file := io.BytesIO())
        weights = torch.load(io.BytesIO(file.getvalue()), "cpu", weights_only=True)
    except (pickle.PickleError, AttributeError, TypeError):
        raise InputError(
            "the model's state_dict holds Python objects, so its checkpoint could not be loaded "
            "safely. Keep only tensors, numbers and text in it"
        ) from None
    config = {k: v for k, v in config_of(model).items() if k not in ("input_shape", "num_classes")}
    described = replace(description, model=config)
    try:
        with torch.random.fork_rng([]):
            twin = described.untrained_model()
            twin.load_state_dict(weights)
            # Loose enough for the model to be on a GPU.
            torch.testing.assert_close(_answer(twin, sample), logits, atol=0.01, rtol=0.01)
    except Exception as error:  # The model is the user's, and may fail in any way.
        if was_built(model):
            cause = " ".join(str(error).split())[:300]
            raise InputError(
                f"the model could not be reloaded: built again with its weights, it differs "
                f"({cause}). Register all that it depends on as parameters or buffers"
            ) from None
        log.info("A checkpoint of this model will open with load_model(path, model=your_model)")
        return replace(description, model=None)
    return described


@torch.no_grad()
def _answer(model: nn.Module, sample: torch.Tensor) -> torch.Tensor:
    modes, device = [m.training for m in model.modules()], next(model.parameters()).device
    logits = model.eval()(sample.to(device))
    for module, training in zip(model.modules(), modes, strict=True):
        module.training = training
    return logits.cpu() if isinstance(logits, torch.Tensor) else logits
