"""Where everything lives."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

APP = "optimization-guide"
BUILT_IN_MODELS = Path(__file__).with_name("_builtin")
"""They ship in the package, and serve until something else is delivered."""

_XDG_DEFAULTS = {
    "XDG_DATA_HOME": ".local/share",
    "XDG_CONFIG_HOME": ".config",
    "XDG_CACHE_HOME": ".cache",
}
_XDG_DATA_DIRS = ["/usr/local/share", "/usr/share"]


@dataclass(frozen=True, kw_only=True)
class Paths:
    models: Path
    config: Path
    cache: Path
    state: Path
    """What must outlive the cache: pins, history, the last good models and the log."""
    socket: Path
    system_models: tuple[Path, ...] = ()
    system_config: Path | None = None
    home: Path | None = None

    @classmethod
    def find(cls, home: str | os.PathLike[str] | None = None) -> "Paths":
        """Under `home`, else under GUIDE_HOME, else where the system keeps such things."""
        home = home or os.environ.get("GUIDE_HOME")
        return _under(Path(home).expanduser().absolute()) if home else _usual()

    @property
    def lock(self) -> Path:
        return self.state / "daemon.lock"

    @property
    def log(self) -> Path:
        return self.state / "daemon.log"

    @property
    def http_token(self) -> Path:
        return self.state / "http-token"

    def make_folders(self) -> None:
        private = [self.home, self.cache, self.state, self.socket.parent]
        for folder in filter(None, private):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for folder in (self.models, self.config.parent):
            if not folder.is_symlink():  # It may lead to a disk that is not mounted yet.
                folder.mkdir(parents=True, exist_ok=True)


def _under(home: Path) -> Paths:
    return Paths(
        models=home / "models",
        config=home / "config.toml",
        cache=home / "cache",
        state=home / "state",
        socket=home / "guide.sock",
        home=home,
    )


def xdg_folder(variable: str) -> Path:
    """The specification has an empty or relative value ignored."""
    given = os.environ.get(variable, "")
    return (
        Path(given)
        if os.path.isabs(given)
        else Path(os.path.expanduser("~"), _XDG_DEFAULTS[variable])
    )


def _usual() -> Paths:
    if sys.platform == "darwin":
        import appdirs

        data, cache = Path(appdirs.user_data_dir(APP)), Path(appdirs.user_cache_dir(APP))
        config, shared = Path(appdirs.user_config_dir(APP)), [Path(appdirs.site_data_dir(APP))]
    else:  # appdirs would take any value of these variables at its word.
        data, config, cache = (xdg_folder(variable) / APP for variable in _XDG_DEFAULTS)
        given = map(os.path.expanduser, os.environ.get("XDG_DATA_DIRS", "").split(os.pathsep))
        roots = list(filter(os.path.isabs, given)) or _XDG_DATA_DIRS
        shared = [Path(root, APP) for root in roots]
    runtime = os.environ.get("XDG_RUNTIME_DIR", "")
    # After `su`, it may still name another user's.
    has_runtime = os.path.isabs(runtime) and os.path.isdir(runtime) and os.access(runtime, os.W_OK)
    return Paths(
        models=data / "models",
        config=config / "config.toml",
        cache=cache,
        state=data / "state",
        socket=(Path(runtime, APP) if has_runtime else data / "state") / "guide.sock",
        system_models=tuple(each / "models" for each in dict.fromkeys(shared) if each != data),
        system_config=Path("/etc", APP, "config.toml"),
    )
