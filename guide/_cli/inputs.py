"""What several commands take: options, a model, the settings, and the daemon's replies."""

import codecs
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from guide._cli.output import say
from guide._cli.parsing import Argument, Option, UsageError
from guide._client import calls
from guide._client.channel import Channel
from guide._paths import BUILT_IN_MODELS, Paths

if TYPE_CHECKING:
    from guide._settings.model import Settings


def _target_names() -> list[str]:
    """For the shell's completion, which must not start a daemon."""
    from model_cache.drop_folder import DropFolder
    from targets.names import canonical_name

    paths = Paths.find()
    roots = filter(Path.is_dir, (paths.models, *paths.system_models, BUILT_IN_MODELS))
    return sorted({name for root in roots for name in DropFolder(root, canonical_name).entries()})


def _known_encoding(encoding: str | None) -> str | None:
    try:
        b"\0".decode(codecs.lookup(encoding or "utf-8").name, "replace")
    except (LookupError, UnicodeError):
        raise UsageError(f"{encoding} is not a known encoding. Try cp1252.") from None
    return encoding


InputFile = partial(Option, exists=True, dir_okay=False)
OutputFile = partial(Option, "--output", "-o", dir_okay=False)

TargetName = Annotated[
    str,
    Argument(help="The job, such as page_topics_v2 or spam.", autocompletion=_target_names),
]
ModelSource = Annotated[
    str,
    Argument(help="A model's file, folder or archive, or hf:owner/name, perhaps with @revision."),
]
ModelPath = Annotated[Path, Argument(exists=True, help="A model's file, folder or archive.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
AsLines = Annotated[bool, Option("--json", help="Print one object per line, in order.")]
Digest = Annotated[
    str | None, Option("--digest", help="Answer only from the model with this digest.")
]
Encoding = Annotated[
    str | None,
    Option(
        "--encoding",
        callback=_known_encoding,
        help="The file's, such as cp1252. UTF-8, -16 and -32 need none.",
    ),
]
HasHeader = Annotated[
    bool | None,
    Option(
        "--header/--no-header",
        show_default=False,
        help="Whether the table has a row of column names. The default is to look.",
    ),
]


def daemon_channel(*, start: bool = True) -> closing[Channel]:
    return closing(Channel(Paths.find(), start=start))


def ask_daemon(call: calls.Call[calls.Result], *, start: bool = True) -> calls.Result:
    with daemon_channel(start=start) as channel:
        return channel.call(call)


def read_settings() -> "Settings":
    """From the config files, so without the switches that a running daemon was given."""
    from guide._settings import Flags
    from guide._settings.loader import SettingsLoader

    return SettingsLoader(Paths.find(), Flags(), remember=False).load()


@contextmanager
def local_copy(source: str) -> Iterator[Path]:
    """The source as a path, which is good until the block ends."""
    if not source:  # As from a shell's unset variable. A path would take it for this folder.
        raise UsageError("the model's path is empty.")
    if not source.startswith("hf:"):
        yield Path(os.path.expanduser(source))
        return

    from guide._hub import HubModel, downloaded

    try:
        model = HubModel.parse(source)
    except ValueError as error:
        raise UsageError(str(error)) from None
    with downloaded(model, say) as folder:
        yield folder


@contextmanager
def unpacked_model(path: Path) -> Iterator[Path]:
    """A temporary folder with the files of the path's best version. Raises Refused."""
    from guide._local.opening import best_delivery
    from guide._worker.reader import Reader
    from model_cache.deliver import unpacked
    from model_cache.snapshot_copy import sound_draft

    settings = read_settings()
    delivery, read = best_delivery(path, settings, None, say), Reader(settings.defaults).take_in
    with unpacked(delivery, settings.limits.delivery, read=read) as (copy, info):
        sound_draft(copy, info.digest)
        yield copy


def card_labels(folder: Path) -> list[str] | None:
    """Those of its guide.toml. Raises InvalidModel."""
    from guide._settings.toml_file import TomlError, read_card
    from targets.errors import InvalidModel

    try:
        return read_card(folder).labels
    except TomlError as error:
        raise InvalidModel(str(error)) from None
