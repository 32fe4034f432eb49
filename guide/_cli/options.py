"""Arguments that several commands take."""

from typing import Annotated

import typer

from guide._paths import Paths


def _target_names() -> list[str]:
    """For the shell's completion, which must not start a daemon."""
    from guide._lifecycle.built_in import FOLDER
    from model_cache.drop_folder import DropFolder
    from targets.names import canonical_name

    paths = Paths.find()
    roots = [root for root in (paths.models, *paths.system_models, FOLDER) if root.is_dir()]
    return sorted({name for root in roots for name in DropFolder(root, canonical_name).entries()})


TargetName = Annotated[
    str,
    typer.Argument(help="The job, such as page_topics_v2 or spam.", autocompletion=_target_names),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
