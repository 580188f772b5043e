"""Surveys, maps, fixes and reports tell where people were, so a new one is for its owner alone."""

import os
from contextlib import suppress
from pathlib import Path

PRIVATE = 0o600


def open_private(path: str, flags: int) -> int:
    """An `opener` for a new file. Under sudo, it belongs to the user and not to root."""
    descriptor = os.open(os.path.realpath(path), flags, PRIVATE)
    user, group = os.environ.get("SUDO_UID", ""), os.environ.get("SUDO_GID", "-1")
    if user.isdigit() and not Path(path).is_symlink():  # A link could lead anywhere.
        with suppress(OSError):  # We are not root, or it is on a FAT stick.
            os.fchown(descriptor, int(user), int(group))
    return descriptor
