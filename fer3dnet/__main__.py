"""`python -m fer3dnet` is the `fer3dnet` command."""

from fer3dnet.cli.main import main

if __name__ == "__main__":  # Processes that it starts import this file again.
    main()
