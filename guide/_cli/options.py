"""Arguments and options that several commands take."""

import codecs
from pathlib import Path
from typing import Annotated

from guide._cli.parameters import Argument, Option, UsageError
from guide._paths import Paths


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
