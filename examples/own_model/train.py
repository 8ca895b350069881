"""Train mine.Tiny with mine.FocalLoss on the demo's simulated people.

Run it with `python examples/own_model/train.py`, and add overrides such as `model.hidden=16`.
In this folder, `fer3dnet train --config-dir conf model=tiny loss=focal` does the same.
"""

import sys
from pathlib import Path

from fer3dnet.cli.main import main

if __name__ == "__main__":
    conf = Path(__file__).with_name("conf")
    main(["train", f"--config-dir={conf}", "model=tiny", "loss=focal", *sys.argv[1:]])
