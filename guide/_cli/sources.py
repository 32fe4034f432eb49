"""Where commands take a model from: this machine, or Hugging Face."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import typer

from guide._cli.output import say

SOURCE_HELP = "A model's file, folder or archive, or hf:owner/name with an optional @revision."


@contextmanager
def local_copy(source: str) -> Iterator[Path | str]:
    """The source as a path, which is good until the block ends."""
    if not source.startswith("hf:"):
        yield source
        return

    from guide._hub import HubModel, downloaded

    try:
        model = HubModel.parse(source)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    with downloaded(model, say) as folder:
        yield folder
