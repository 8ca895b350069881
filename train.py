"""`python train.py OVERRIDES` is `fer3dnet train OVERRIDES`."""

import sys

from fer3dnet.cli.main import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
