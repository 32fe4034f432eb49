"""Arguments that several commands take."""

from typing import Annotated

import typer

TargetName = Annotated[str, typer.Argument(help="The job, such as page_topics_v2 or spam.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
