"""Train the face detector from scratch, on simulated scans of the embedded heads.

python tools/train_detector.py fer3dnet/align/detector.npz
"""

import argparse
from pathlib import Path

import torch

from fer3dnet.align.detector import Detector
from fer3dnet.align.layers import save_weights
from fer3dnet.core.progress import show_progress
from fer3dnet.pretrain.detector_examples import detector_examples, detector_loss
from fer3dnet.pretrain.loop import drawn_examples, fit_network

parser = argparse.ArgumentParser(description="Train the face detector.")
parser.add_argument("out", type=Path)
parser.add_argument("--heads", type=int, default=13_000)
parser.add_argument("--steps", type=int, default=11_000)
options = parser.parse_args()

show_progress()
torch.manual_seed(0)
examples = [view for views in drawn_examples(detector_examples, options.heads, 0) for view in views]
error = fit_network(network := Detector(), detector_loss, examples, options.steps, 5e-3, 0)
save_weights(network, options.out)
print(f"On its own examples, it places the skin within {error:.1f} mm on average.")
