"""Dense correspondence, beside MeshMonk and trimesh, all given one template and the landmarks."""

import time
from collections.abc import Callable
from pathlib import Path

import meshmonk
import numpy as np
import trimesh
from scipy.interpolate import RBFInterpolator

from benchmarks.harness import Bench, P, report
from benchmarks.scoring import Registered, truth_of
from fer3dnet import Scan, read_scan, register_scan
from fer3dnet.core.arrays import Floats
from fer3dnet.core.mesh import transformed
from fer3dnet.headmodel.similarity import similarity
from fer3dnet.headmodel.template import build_template

PEAKS = ("AN04", "DI04", "FE04", "HA04", "SA04", "SU04")
SUBJECTS = 15


def ours(scan: Scan) -> Floats:
    """Find the face and register it; the result is in the scan's frame."""
    return register_scan(scan, P).vertices


def warped(scan: Scan) -> trimesh.Trimesh:
    """Give a peer its best start: the template, bent to the landmarks by a thin-plate spline."""
    template, given = build_template(P), np.flatnonzero(np.isfinite(scan.landmarks[:, 0]))
    posed = transformed(
        template.vertices, similarity(template.vertices[given], scan.landmarks[given])
    )
    spline = RBFInterpolator(posed[given], scan.landmarks[given] - posed[given], smoothing=100)
    return trimesh.Trimesh(posed + spline(posed), template.triangles, process=False)


def with_meshmonk(scan: Scan) -> Floats:
    """Run MeshMonk's pyramid registration with its defaults."""
    target = trimesh.Trimesh(scan.vertices, scan.triangles, process=False)
    return meshmonk.pyramid_register(floating=warped(scan), target=target).aligned_vertices


def with_trimesh(scan: Scan) -> Floats:
    """Run Amberg's non-rigid ICP with its defaults."""
    target = trimesh.Trimesh(scan.vertices, scan.triangles, process=False)
    given = np.flatnonzero(np.isfinite(scan.landmarks[:, 0]))
    return trimesh.registration.nricp_amberg(warped(scan), target, given, scan.landmarks[given])


def correspondence(bench: Bench) -> None:
    """Score each method on neutral and level-4 scans; trimesh, being slow, gets ten."""
    codes = ("NE00", *PEAKS)
    paths = {(n, code): bench.studio(code)[n] for n in range(SUBJECTS) for code in codes}
    few = {
        key: paths[key]
        for key in [*((0, code) for code in codes), (1, "NE00"), (1, "HA04"), (1, "SU04")]
    }
    ours(read_scan(paths[0, "NE00"], paths[0, "NE00"].with_suffix(".bnd")))
    for name, method, chosen in (
        ("fer3dnet", ours, paths),
        ("MeshMonk", with_meshmonk, paths),
        ("fer3dnet", ours, few),
        ("nricp_amberg", with_trimesh, few),
    ):
        report(f"Correspondence, {name}, {len(chosen)} scans", _scored(bench, method, chosen))


def _scored(
    bench: Bench, method: Callable[[Scan], Floats], paths: dict[tuple[int, str], Path]
) -> str:
    meshes, timings, gaps = {}, [], []
    for key, path in paths.items():
        scan, truth, start = (
            read_scan(path, path.with_suffix(".bnd")),
            truth_of(bench.root, path),
            time.perf_counter(),
        )
        vertices = np.asarray(method(scan))
        timings.append(time.perf_counter() - start)
        meshes[key] = Registered.locate(vertices, build_template(P).triangles, truth)
        if key[1] == "SU04":
            found, true = (np.linalg.norm(p[62] - p[66]) for p in (vertices, truth["landmarks"]))
            gaps.append(abs(found - true))
    within = [
        meshes[n, "NE00"].error_to(mesh) for (n, code), mesh in meshes.items() if code in PEAKS
    ]
    across = [meshes[n - 1, code].error_to(mesh) for (n, code), mesh in meshes.items() if n]
    return (
        f"{np.mean(timings):.3f} s a scan; neutral to level 4 {np.mean(within):.2f} mm; "
        f"across subjects {np.mean(across):.2f} mm; "
        f"lip gap in surprise off by {np.mean(gaps):.1f} mm, at worst {max(gaps):.1f}"
    )
