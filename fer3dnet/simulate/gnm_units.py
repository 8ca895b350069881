"""Action units made of GNM's expression shapes, so that they move the skin as real faces do."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from fer3dnet.core.arrays import Floats, Mask
from fer3dnet.headmodel.face import face_model
from fer3dnet.headmodel.gnm import load_gnm

# iBUG landmarks on the midline or at x > 0, then two more places, given by their x and y in mm.
INNER_BROW, BROW, OUTER_BROW, UPPER_LID, LOWER_LID, BRIDGE, NOSTRIL = 22, 24, 26, 43, 47, 27, 35
TOP_LIP, LIP_SIDE, CORNER, LOW_LIP, TOP_RIM, LOW_RIM, CHIN = 51, 53, 54, 57, 62, 66, 8
CHEEK, CHIN_BOSS = 68, 69
_MORE_PLACES = ((38, 12), (0, -58))
_EYES, _MOUTH, _BOTH = (0, 1), (2,), (0, 1, 2)
_ANY = np.nan
# How closely a unit keeps to its listed moves, and how far other landmarks may stray, in mm.
_LISTED_MM, _UNLISTED_MM = 0.35, 4.0
_JAW_UNITS, _CHIN_RAISER = (26, 27), 17


class _Unit(NamedTuple):
    like: str  # The kind of GNM's expressions that shows it best.
    regions: tuple[int, ...]
    moves: dict[int, float | tuple[float, float, float]]  # mm up, or along x, y and z.


# Model-labelled from what each unit is defined to do, at about the size of GNM's own expressions.
_UNITS = {
    1: _Unit("stretch_face", _EYES, {INNER_BROW: 5, OUTER_BROW: 0.3, UPPER_LID: 0.2}),
    2: _Unit("stretch_face", _EYES, {INNER_BROW: 1, BROW: 3.5, OUTER_BROW: 3.5, UPPER_LID: 0.2}),
    4: _Unit("squint", _EYES,
             {INNER_BROW: (-2.5, -4, _ANY), BROW: -3.5, UPPER_LID: -0.8, LOWER_LID: 0}),
    5: _Unit("stretch_face", _EYES, {UPPER_LID: 2.5, INNER_BROW: 0.2, BROW: 0.4}),
    6: _Unit("happy", _BOTH,
             {CHEEK: (_ANY, 2.5, 1.5), LOWER_LID: 1, UPPER_LID: -0.5, CORNER: 1, LOW_RIM: 0.5}),
    7: _Unit("squint", _EYES, {LOWER_LID: 1.8, UPPER_LID: -1.3, INNER_BROW: -0.3, BROW: -0.5}),
    9: _Unit("snarl", _BOTH,
             {NOSTRIL: 4.5, BRIDGE: -1, INNER_BROW: -2.5, TOP_RIM: 3, LOW_RIM: 1.5, CORNER: 1}),
    10: _Unit("snarl", _MOUTH, {NOSTRIL: 2, TOP_RIM: 4, LIP_SIDE: 4.5, CORNER: 1.5, LOW_RIM: 0.5}),
    11: _Unit("snarl", _MOUTH, {NOSTRIL: 1, LIP_SIDE: (1, 1.3, _ANY), CORNER: 0, LOW_RIM: 0.5}),
    12: _Unit("happy", _MOUTH, {CORNER: (6, 7, -7), TOP_RIM: 4, LOW_RIM: 1}),
    14: _Unit("smile_wide", _MOUTH, {CORNER: (3, 0.5, -4), TOP_RIM: 0, LOW_RIM: 0}),
    15: _Unit("corners_down", _MOUTH, {CORNER: (1.5, -4, _ANY), TOP_RIM: -0.3, LOW_RIM: -0.3}),
    16: _Unit("platysma", _MOUTH, {LOW_RIM: -3.5, TOP_RIM: 0, CORNER: (0.5, -0.7, _ANY)}),
    17: _Unit("corners_down", _MOUTH,
              {CHIN_BOSS: (0, 4, 2.5), LOW_LIP: (0, 2.8, 2.5), TOP_RIM: 2.3, CORNER: 0.5}),
    18: _Unit("pucker", _MOUTH, {CORNER: (-3, 0, 3), TOP_RIM: (0, 0, 3), LOW_RIM: (0, 0, 3)}),
    20: _Unit("platysma", _MOUTH, {CORNER: (5.5, -2, _ANY), TOP_RIM: 0, LOW_RIM: -1.5}),
    23: _Unit("lips_roll_in", _MOUTH,
              {TOP_LIP: (0, -1, -0.7), LOW_LIP: (0, 1.3, -0.5), CORNER: (-1.5, 0, _ANY)}),
    24: _Unit("lips_roll_in", _MOUTH,
              {TOP_LIP: (0, -1, -1), LOW_LIP: (0, 1.6, -0.7), CORNER: (0.8, 0, _ANY)}),
    25: _Unit("surprise", _MOUTH, {TOP_RIM: 1, LOW_RIM: -3, CORNER: (0, -0.7, _ANY)}),
    26: _Unit("surprise", _MOUTH, {CHIN: -6.5, LOW_RIM: -8, TOP_RIM: 0.2}),
    27: _Unit("stretch_face", _MOUTH, {CHIN: -18, LOW_RIM: -21, TOP_RIM: 0.5}),
    43: _Unit("wink_left", _EYES, {UPPER_LID: -7, LOWER_LID: 0.3, INNER_BROW: -0.3, BROW: -0.3}),
}  # fmt: skip


def fit_units(teeth: Mask, variants: int) -> dict[int, Floats]:
    """Return, for each action unit, (variants, k) weights of GNM's shapes.

    Let C be the second moments of GNM's sampled weights, A the matrix from weights to the moves of
    landmarks, y the unit's moves and R their variances. A variant is the weights nearest to a
    random start s that make those moves: w = s + C A' (A C A' + R)^-1 (y - A s). This is a draw
    from a Gaussian conditioned on y, by Matheron's rule.

    Args:
        teeth: (n,) vertices that stay still, unless a unit moves the jaw or the chin.
        variants: How many ways there are to make each unit.
    """
    gnm, face, rng = load_gnm(), face_model(), np.random.default_rng(0)
    seen = face.spread(1300)
    more = seen[KDTree(face.neutral[seen, :2]).query(_MORE_PLACES)[1]]
    places = np.r_[face.landmarks, more]
    mirrored = KDTree(face.neutral).query(face.neutral[places] * [-1, 1, 1])[1]
    on_face = gnm.on_face(gnm.expression)
    # Both sides are asked for the same moves, as seen in a mirror.
    watched = (
        on_face[:, places],
        on_face[:, mirrored] * [-1, 1, 1],
        gnm.expression[:, teeth][:, ::200],
    )
    rows = np.concatenate(watched, axis=1).reshape(len(on_face), -1).T
    everything = np.concatenate(list(gnm.samples.values()))

    def fitted(number: int, unit: _Unit) -> Floats:
        wanted = np.full((len(places), 3), _ANY)
        for place, move in unit.moves.items():
            wanted[place] = move if isinstance(move, tuple) else (_ANY, move, _ANY)
        jaw = np.full(watched[2].shape[1:], _ANY if number in (_CHIN_RAISER, *_JAW_UNITS) else 0)
        moves = np.r_[wanted, wanted, jaw].ravel()
        # The jaw takes half of the landmarks along, so those are hardly held.
        stray_mm = _UNLISTED_MM * (10 if number in _JAW_UNITS else 1)
        variances = np.where(np.isnan(moves), stray_mm, _LISTED_MM) ** 2
        used = np.isin(gnm.regions, unit.regions)
        own, pooled = gnm.samples[unit.like] * used, everything * used
        moments = own.T @ own / len(own) + pooled.T @ pooled / len(pooled)
        gain = np.linalg.solve(rows @ moments @ rows.T + np.diag(variances), rows @ moments)
        # A face shows several units, each with a part of the variation of a whole expression.
        starts = 0.4 * rng.choice(own - own.mean(0), variants, replace=False)
        return (starts + (np.nan_to_num(moves) - starts @ rows.T) @ gain).astype(np.float32)

    return {number: fitted(number, unit) for number, unit in _UNITS.items()}
