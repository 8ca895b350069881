"""The real faces, unmixed: what any mixer must beat."""

from fer3dnet.core.faces import Batch, TrainingFaces
from fer3dnet.core.parts import part


@part
class RealFaces:
    """Gives a random training face of each asked class."""

    def fit(self, faces: TrainingFaces) -> None:
        """Keep the faces."""
        self.faces = faces

    def __call__(self, batch: Batch) -> Batch:
        """Choose a face for each label."""
        chosen = self.faces.choose(batch["label"], batch["random"])
        return batch | {"input": self.faces.values[chosen], "sources": chosen[:, None]}
