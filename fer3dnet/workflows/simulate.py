"""`fer3dnet simulate`."""

import logging
import shlex
from pathlib import Path

from fer3dnet.core.errors import InputError
from fer3dnet.headmodel.model import EMBEDDED, load_head_model
from fer3dnet.simulate import layouts

log = logging.getLogger(__name__)


def simulate(
    out: Path,
    studio: int,
    field: int,
    seed: int,
    head_model: Path | None,
    textures: bool,
    action_units: bool = False,
) -> None:
    """Write `out/studio` in BU-3DFE's layout and `out/field` in Bosphorus's."""
    model = load_head_model(head_model or EMBEDDED)
    if max(studio, field) > layouts.MAX_SUBJECTS:
        raise InputError(f"the layouts' names allow at most {layouts.MAX_SUBJECTS} subjects")
    if action_units and not field:
        raise InputError("--action-units adds to the Bosphorus subjects, so --field cannot be 0")
    sets: dict[Path, tuple[layouts.Layout, int, str]] = {
        out / "studio": ("bu3dfe", studio, "data"),
        out / "field": ("bosphorus", field, "cross"),
    }
    sets = {root: plan for root, plan in sets.items() if plan[1]}
    for root in sets:
        if root.exists():
            raise InputError("it already exists; remove it or choose another folder", root)
    for root, (layout, subjects, _) in sets.items():
        units = action_units and layout == "bosphorus"
        layouts.simulate(root, layout, model, subjects, seed, textures=textures, action_units=units)
    overrides = [
        word
        for root, (layout, _, group) in sets.items()
        for word in (f"{group}={layout}", f"{group}.root={root}")
    ]
    log.info("Wrote %s. To train on it:\n  fer3dnet train %s", out, shlex.join(overrides))
