"""Where commands take a model from: this machine, or Hugging Face."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from guide._cli.output import say
from guide._cli.parameters import Argument, UsageError

Source = Annotated[
    str,
    Argument(help="A model's file, folder or archive, or hf:owner/name, perhaps with @revision."),
]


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
