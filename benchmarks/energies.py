"""Bending energies and trio selection."""

import tracemalloc
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import xlogy

from benchmarks.harness import Bench, P, report, report_ratio, seconds
from fer3dnet import bending_energies, read_scan
from fer3dnet.align.correspondence import template_mesh
from fer3dnet.align.register import register
from fer3dnet.core.arrays import Floats
from fer3dnet.core.threads import thread_map
from fer3dnet.headmodel.template import build_template
from fer3dnet.synthesis.trios import count_trios, top_trios


def printed(source: Floats, targets: Floats) -> Floats:
    """Return the energies from one face by inverting the matrix, as the paper prints it."""
    system = np.zeros((len(source) + 4,) * 2)
    distances = cdist(source, source)
    system[:-4, :-4] = xlogy(distances**2, distances, out=distances)
    system[:-4, -4:] = np.c_[np.ones(len(source)), source]
    system[-4:, :-4] = system[:-4, -4:].T
    columns = targets.transpose(1, 0, 2).reshape(len(source), -1)
    return (columns * (np.linalg.inv(system)[:-4, :-4] @ columns)).sum(0).reshape(-1, 3).sum(1)


def errors(found: Floats, exact: Floats) -> str:
    """Describe relative errors."""
    relative = np.abs(found / exact - 1)
    within = np.mean(relative < 0.01)
    return f"median {np.median(relative):.2%}, worst {relative.max():.2%}, {within:.1%} within 1%"


def chosen(energies: Floats) -> set[tuple[int, ...]]:
    """Return the paper's share of the trios."""
    subjects = np.arange(len(energies))
    return set(
        map(tuple, top_trios(energies, subjects, round(0.3958 * count_trios(subjects)))[0].tolist())
    )


def overlap(first: Floats, second: Floats) -> str:
    """Say how many of the chosen trios two sets of energies share."""
    return f"{len(chosen(first) & chosen(second)) / len(chosen(first)):.1%}"


def energies(bench: Bench) -> None:
    """Time one source against 40 faces, beside the printed inversion."""
    faces, found, exact = bench.registered(bench.studio("HA03")[:40]).astype(np.float64), [], []
    ours = seconds(lambda: found.append(bending_energies(faces)), 2) / len(faces)
    theirs = seconds(lambda: exact.append(printed(faces[0], faces)), 1)
    report_ratio(f"Energies from one face to {len(faces)}, P = {P:,}", ours, "inversion", theirs)
    report("Their error against the inversion", errors(found[0][0, 1:], exact[0][1:]))


def agreement(bench: Bench) -> None:
    """Compare the trios of one group of 30 with those of exact energies."""
    faces = bench.registered(bench.studio("SA03")[:30])
    found, exact = bending_energies(faces), bending_energies(faces, "dense")
    apart = ~np.eye(len(faces), dtype=bool)
    report(f"Error of all {apart.sum()} energies of a group", errors(found[apart], exact[apart]))
    report("Trios shared with exact energies", overlap(found, exact))


def repeatability(bench: Bench) -> None:
    """Add fresh sensor and landmark noise to the same scans twice, and compare the trios."""
    template = build_template(P)

    def rescanned(job: tuple[int, Path]) -> Floats:
        seed, path = job
        rng, scan = np.random.default_rng(seed), read_scan(path, path.with_suffix(".bnd"))
        scan.vertices[:, 2] += rng.normal(0, 0.08, len(scan.vertices))
        scan.landmarks += rng.normal(0, 0.7, (68, 3))
        return template_mesh(register(scan, guided=True), template)

    for code in ("NE00", "HA03"):
        paths = bench.studio(code)[:30]
        takes = np.reshape(thread_map(rescanned, list(enumerate(2 * paths))), (2, -1, P, 3))
        for label, used in (("all vertices", slice(None)), ("rims dropped", ~template.rim)):
            shared = overlap(*(bending_energies(take[:, used]) for take in takes))
            report(f"Trios that survive fresh noise, {code}, {label}", shared)


def selection(_: Bench) -> None:
    """Pick 64,000 trios among 1,000 subjects."""
    values, subjects = np.random.default_rng(0).lognormal(size=(1000, 1000)), np.arange(1000)
    tracemalloc.start()
    taken = seconds(lambda: top_trios(values, subjects, 64_000), 1)
    report(
        f"64,000 of {count_trios(subjects):,} trios",
        f"{taken:.1f} s, {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB",
    )
    tracemalloc.stop()
