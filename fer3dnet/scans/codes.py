"""How the datasets spell the emotions in their file names."""

from fer3dnet.core.emotions import EMOTIONS

BU3DFE_CODES = dict(zip(EMOTIONS, ("NE", "AN", "DI", "FE", "HA", "SA", "SU"), strict=True))
BOSPHORUS_CODES = dict(
    zip(
        EMOTIONS,
        ("N_N", "E_ANGER", "E_DISGUST", "E_FEAR", "E_HAPPY", "E_SADNESS", "E_SURPRISE"),
        strict=True,
    )
)
