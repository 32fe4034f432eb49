"""Fitting into the desktop: its service manager, its browsers, and the usual causes of trouble."""

import os

from guide._paths import Paths, xdg_folder

_FOLDER_VARIABLES = ("XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME")


def environment_for(paths: Paths) -> dict[str, str]:
    """What gives a daemon these folders. Service managers and browsers read no shell profile."""
    if paths.home:
        return {"GUIDE_HOME": str(paths.home)}
    return {name: str(xdg_folder(name)) for name in _FOLDER_VARIABLES if os.environ.get(name)}
