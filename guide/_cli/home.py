"""What commands consult in the user's home: its daemon, and its settings."""

from contextlib import closing
from typing import TYPE_CHECKING

from guide._client import calls
from guide._client.channel import Channel
from guide._paths import Paths

if TYPE_CHECKING:
    from guide._settings.model import Settings


def daemon_channel(*, start: bool = True) -> closing[Channel]:
    return closing(Channel(Paths.find(), start=start))


def ask_daemon(call: calls.Call[calls.Result], *, start: bool = True) -> calls.Result:
    with daemon_channel(start=start) as channel:
        return channel.call(call)


def read_settings() -> "Settings":
    """From the config files, so without the switches that a running daemon was given."""
    from guide._settings.flags import Flags
    from guide._settings.loader import SettingsLoader

    return SettingsLoader(Paths.find(), Flags(), remember=False).load()
