"""Put a run's network into the package as the built-in recogniser.

    fer3dnet train experiment=builtin run_dir=runs/builtin
    python tools/ship_builtin.py runs/builtin fer3dnet/inference/builtin.ckpt

It keeps the weights as they are, and drops what names folders of the computer that trained them.
"""

import argparse
from pathlib import Path

from fer3dnet.inference.loading import checkpoint_file
from fer3dnet.training.checkpoint import SECTION, read_checkpoint, write_checkpoint


def ship(run: Path, out: Path) -> None:
    """Copy a run's best checkpoint without its folders."""
    content = read_checkpoint(checkpoint_file(run))
    config = content[SECTION]["provenance"]["config"]
    config.update(run_dir=None, cache_dir=None)
    config["data"]["sources"] = [Path(name).name for name in config["data"]["sources"]]
    write_checkpoint(out, content)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Ship a run's network as the built-in recogniser.")
    parser.add_argument("run", type=Path)
    parser.add_argument("out", type=Path)
    ship(**vars(parser.parse_args()))
