"""What several commands take: options, a model, the settings, and the daemon's replies."""

import codecs
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from guide._cli.output import say
from guide._cli.parsing import Argument, Option, UsageError
from guide._client import calls
from guide._client.channel import Channel
from guide._paths import Paths

if TYPE_CHECKING:
    from guide._settings.model import Settings
    from targets.tensors import InputSpec

ModelSource = Annotated[
    str,
    Argument(help="A model's file, folder or archive, or hf:owner/name, perhaps with @revision."),
]


def _target_names() -> list[str]:
    """For the shell's completion, which must not start a daemon."""
    from guide._lifecycle.built_in import FOLDER
    from model_cache.drop_folder import DropFolder
    from targets.names import canonical_name

    paths = Paths.find()
    roots = [root for root in (paths.models, *paths.system_models, FOLDER) if root.is_dir()]
    return sorted({name for root in roots for name in DropFolder(root, canonical_name).entries()})


def _known_encoding(encoding: str | None) -> str | None:
    try:
        b"\0".decode(codecs.lookup(encoding or "utf-8").name, "replace")
    except (LookupError, UnicodeError):
        raise UsageError(f"{encoding} is not a known encoding. Try cp1252.") from None
    return encoding


TargetName = Annotated[
    str,
    Argument(help="The job, such as page_topics_v2 or spam.", autocompletion=_target_names),
]
ModelPath = Annotated[Path, Argument(exists=True, help="A model's file, folder or archive.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
AsLines = Annotated[bool, Option("--json", help="Print one object per line, in order.")]
TextColumn = Annotated[
    str | None,
    Option("--text-column", "--column", help="The column of texts: a name or a number."),
]
LabelColumn = Annotated[
    str | None, Option("--label-column", help="The column of labels: a name or a number.")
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
    from guide._settings.flags import Flags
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


class ServingModel(NamedTuple):
    """For commands that read its files directly."""

    target: str
    folder: Path
    """The daemon's snapshot, which is only to be read."""

    @classmethod
    def find(cls, spelling: str) -> "ServingModel":
        from guide._evaluation.sources import serving_snapshot
        from targets.names import canonical_name

        folder, _ = serving_snapshot(spelling, Paths.find())
        return cls(canonical_name(spelling), folder)

    def inputs(self, signature: str | None = None, *, aliases: bool = False) -> "list[InputSpec]":
        """As the file states them, in Run's order. Empty if it does not, or not in numpy's types.

        With `aliases`, the main graph's follow once more, under their names in its signature.
        """
        from targets import families

        path, family = families.identify(self.folder)
        described: Any = family.describe(path)
        signatures = described.get("signatures", {})
        if signature in signatures:
            entry = signatures[signature]
            is_alphabetical = "subgraph" in entry  # As LiteRT has a TFLite signature's.
            stated = entry.get("inputs", [])
            return _specs(sorted(stated, key=lambda t: t["name"]) if is_alphabetical else stated)
        mains = [each for each in signatures.values() if aliases and each.get("subgraph") == 0]
        return _specs([each for entry in (described, *mains) for each in entry.get("inputs", ())])


def _specs(stated: list[dict[str, Any]]) -> "list[InputSpec]":
    import numpy as np

    from targets.tensors import InputSpec

    try:
        dtypes = [np.dtype("S" if each["dtype"] == "string" else each["dtype"]) for each in stated]
    except TypeError:
        return []
    return [
        InputSpec(each["name"], dtype, _shape(each["shape"]))
        for each, dtype in zip(stated, dtypes, strict=True)
    ]


def _shape(stated: list[object] | None) -> tuple[int, ...] | None:
    """Some formats give a free axis a name."""
    return None if stated is None else tuple(n if isinstance(n, int) else -1 for n in stated)
