"""Where to keep files between runs, even for a user who has no home to write to."""

import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from fer3dnet.core.errors import InputError


def cache_folder(name: str) -> Path:
    """Return a folder in the user's cache if that can be written, or else a temporary one."""
    with suppress(RuntimeError):  # A container's user may have no home at all.
        folder = user_cache_path(name)
        nearest = next(filter(os.path.exists, (folder, *folder.parents)), folder)
        if nearest.is_dir() and os.access(nearest, os.W_OK):
            return folder
    return private_folder() / name


def private_folder() -> Path:
    """Return a temporary folder that is the user's alone, as it holds faces and compiled code."""
    if not hasattr(os, "geteuid"):  # Windows gives each user a temporary folder.
        return Path(tempfile.gettempdir(), "fer3dnet")
    folder = Path(tempfile.gettempdir(), f"fer3dnet-{os.geteuid()}")
    with suppress(FileExistsError):
        folder.mkdir(mode=0o700)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o077:
        raise InputError("it is not yours alone; set XDG_CACHE_HOME to a folder that is", folder)
    return folder
