import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from numba import config, cuda

from fer3dnet import Renderer
from fer3dnet.headmodel.template import build_template
from tests.helpers import refusal

SIMULATED = bool(config.ENABLE_CUDASIM)


@pytest.mark.skipif(not cuda.is_available(), reason="needs a GPU and the cuda extra")
@pytest.mark.parametrize(("angles", "scaling"), [("polar", "minmax"), ("seamless", "fixed")])
def test_the_gpu_draws_what_the_cpu_draws(angles, scaling):
    from fer3dnet.raster.cuda import CudaRenderer

    device, count, size = ("cpu", 1000, 33) if SIMULATED else ("cuda:0", 15_000, 224)
    template, renderer = build_template(count), Renderer(size=size, angles=angles, scaling=scaling)
    scales = np.random.default_rng(0).uniform(0.7, 1.2, (2, 1, 3))
    faces, triangles = (
        (template.vertices * scales).astype(np.float32),
        template.triangles[::-1][50:],
    )
    drawn = CudaRenderer(renderer, triangles.copy())(torch.tensor(faces, device=device))
    gaps = np.abs(drawn.cpu().numpy() - renderer(faces, triangles))
    assert gaps[:, 0].max() < 1e-3
    assert gaps.mean() < 1e-4


def test_the_kernels_agree_with_the_cpu_under_the_simulator():
    line = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "the_gpu_draws"]
    simulated = {**os.environ, "NUMBA_ENABLE_CUDASIM": "1"}
    result = subprocess.run(line, env=simulated, capture_output=True, text=True, check=False)
    assert "2 passed" in result.stdout, result.stdout


def test_rendering_on_a_gpu_is_refused_where_it_cannot_be_done(sets):
    assert "needs an NVIDIA GPU" in refusal("train", *sets.tiny, "training.render_on_gpu=true")
    assert "give recipe=paper" in refusal("train", *sets.robust, "training.render_on_gpu=true")
