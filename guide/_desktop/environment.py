"""What a daemon needs in order to use the same folders as the command that installs it."""

import os

from guide._paths import Paths

_FOLDER_VARIABLES = ("XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME")


def environment_for(paths: Paths) -> dict[str, str]:
    """Service managers and browsers do not read the shell's profile, where these are set."""
    if paths.home:
        return {"GUIDE_HOME": str(paths.home)}
    return {name: value for name in _FOLDER_VARIABLES if (value := os.environ.get(name))}
