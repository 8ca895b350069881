"""The combinations of descriptors in the tables of Li et al."""

from collections.abc import Collection

from fer3dnet.baseline.fusion import TITLES, Descriptor, Joined, Method

_ALL: Joined = tuple(TITLES)
_SAME_ORDER: list[Joined] = [("sift", "meshhog"), ("hsog", "meshhos")]


def _alone(*names: Descriptor) -> list[Method]:
    return [Method((name,)) for name in names]


def _fusions(*groups: Joined) -> list[Method]:
    return [Method(group, fusion) for group in groups for fusion in ("early", "late")]


TABLES = {
    "Table 1: texture": _alone("sift", "hsog") + _fusions(_ALL[:2]),
    "Table 2: shape": _alone("meshhog", "meshhos") + _fusions(_ALL[2:]),
    "Table 3: texture and shape of the same order": _fusions(*_SAME_ORDER),
    "Table 4: texture and shape of different orders": _fusions(
        ("sift", "meshhos"), ("hsog", "meshhog")
    ),
    "Table 5: all four descriptors": _fusions(_ALL),
}
FUSIONS_OF_ALL = _fusions(_ALL)
SUMMARISED = [*_alone(*_ALL), *map(Method, _SAME_ORDER), *FUSIONS_OF_ALL]


def tabled_methods(descriptors: Collection[Descriptor]) -> list[Method]:
    """Return the methods of Li et al.'s tables that need no other descriptors."""
    methods = [method for each in TABLES.values() for method in each]
    return [method for method in methods if set(method.descriptors) <= set(descriptors)]
