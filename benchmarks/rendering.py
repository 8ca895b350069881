"""Reading and rendering, beside VTK and pygridfit. pygridfit is GPL, and is used only here."""

import os
from unittest.mock import patch

import numpy as np
import torch
from pygridfit import GridFit
from threadpoolctl import threadpool_limits
from vtkmodules.vtkIOImport import vtkVRMLImporter

from benchmarks.harness import Bench, P, report, report_ratio, seconds
from fer3dnet import read_scan
from fer3dnet.core.arrays import Floats
from fer3dnet.core.blending import weighted_sums
from fer3dnet.core.mesh import facing_forward, vertex_normals
from fer3dnet.core.threads import thread_count
from fer3dnet.encoders import FrontalImages
from fer3dnet.headmodel.template import build_template
from fer3dnet.raster.channels import point_channels


def reading(bench: Bench) -> None:
    """Read BU-3DFE meshes."""
    paths = bench.studio()[::50]

    def with_vtk() -> None:
        for path in paths:
            importer = vtkVRMLImporter()
            importer.SetFileName(str(path))
            importer.Update()
            mesh = importer.GetImportedActors().GetLastActor().GetMapper().GetInput()
            assert mesh.GetNumberOfPoints()

    ours, theirs = seconds(lambda: list(map(read_scan, paths))), seconds(with_vtk, 2)
    report_ratio("Reading a BU-3DFE mesh", ours / len(paths), "VTK", theirs / len(paths))


def rendering(bench: Bench) -> None:
    """Mix and render trios at 224 px, on one thread each."""
    template, faces = build_template(P), bench.registered(bench.studio("HA03")[:40])
    trios = np.random.default_rng(0).integers(len(faces), size=(256, 3))
    fields = torch.tensor(faces.mT, dtype=torch.float32).contiguous()
    fast, fitted = (FrontalImages(224, surface=each, vertices=P) for each in ("zbuffer", "gridfit"))
    nodes = ((np.arange(224) + 0.5) / 224 - 0.5) * fast.field_mm

    def drawn(count: int, encoder: FrontalImages) -> None:
        """Do what `TrioMeans` and the encoder do for a batch."""
        thirds = torch.full((count, 3), 1 / 3)
        encoder.finish(weighted_sums(fields, torch.from_numpy(trios[:count]), thirds))

    def with_pygridfit(face: Floats) -> Floats:
        used = np.linalg.norm(face, axis=1) <= fast.radius_mm
        used &= np.abs(face[:, :2]).max(1) <= nodes[-1]
        face = np.maximum(face, np.float32([-np.inf, -np.inf, -fast.depth_mm]))
        normals = vertex_normals(face, facing_forward(face, template.triangles))
        x, y, _ = face[used].T.astype(np.float64)
        channels = point_channels(face[used], normals[used], False).T.astype(np.float64)
        return np.array([GridFit(x, y, z, nodes, nodes).fit().zgrid[::-1] for z in channels])

    references = []
    with threadpool_limits(1), patch.dict(os.environ, OMP_NUM_THREADS="1"):
        theirs = seconds(
            lambda: references.append(with_pygridfit(faces[trios[len(references)]].mean(0))), 5
        )
        ours = seconds(lambda: drawn(len(trios), fast)) / len(trios)
        solved = seconds(lambda: drawn(5, fitted)) / 5
    report_ratio("Mixing and rendering at 224 px, one thread", ours, "pygridfit", theirs)
    report_ratio("The same with render=gridfit", solved, "pygridfit", theirs)
    together = seconds(lambda: drawn(len(trios), fast))
    report(
        f"Mixing and rendering on {thread_count()} threads",
        f"{len(trios) / together:,.0f} images/s",
    )

    inside = np.hypot(nodes / 50, nodes[:, None] / 65) < 1
    for name, encoder in (("zbuffer", fast), ("gridfit", fitted)):
        images = np.empty((len(references), 3, 224, 224), np.float32)
        for number, image in enumerate(images):
            encoder.renderer.measure(faces[trios[number]].mean(0), template.triangles, image)
        gaps = np.abs(images - references)[:, 0, inside]
        report(
            f"Depth against pygridfit inside the face, {name}",
            f"median {np.median(gaps):.4f} mm, worst {gaps.max():.3f} mm",
        )
