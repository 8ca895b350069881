"""`python -m fer3dnet` is the `fer3dnet` command."""

from fer3dnet.cli.main import main

main()
