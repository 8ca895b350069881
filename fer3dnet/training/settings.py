"""Settings of the optimisation and of its logging."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from fer3dnet.core.settings import Settings


class TrainingSettings(Settings):
    """The optimisation. conf/recipe and conf/train.yaml explain each setting."""

    loss: Literal["binary", "cross_entropy"]
    batch_size: int = Field(ge=2)
    epoch_steps: PositiveInt
    learning_rate: PositiveFloat
    weight_decay: NonNegativeFloat
    warm_up: float = Field(ge=0, lt=1)
    workers: NonNegativeInt | None
    compile: bool
    render_on_gpu: bool


class LoggerSettings(Settings):
    """Weights & Biases. conf/logger explains each setting."""

    mode: Literal["offline", "online", "disabled"]
    project: str = "fer3dnet"
    entity: str | None = None
    group: str | None = None
    images: bool = False
