"""Hydra configuration, installed as `fer3dnet.conf`."""
