"""Commands on a model's files, which need no daemon: check and sign."""

from pathlib import Path
from typing import Annotated

import typer

from guide._cli.output import print_table, say
from guide._errors import ModelFileNotValid
from guide._paths import Paths

ModelPath = Annotated[Path, typer.Argument(exists=True, help="A model's file, folder or archive.")]


def check(
    path: ModelPath,
    target: Annotated[
        str | None, typer.Option(help="Apply this target's settings, not the defaults.")
    ] = None,
) -> None:
    """Say whether a model would be accepted, without delivering it."""
    from guide._lifecycle.rehearsal import rehearse
    from guide._settings.layers import Flags
    from guide._settings.loader import SettingsLoader

    settings = SettingsLoader(Paths.find(), Flags(), remember=False).load()
    version, profile = rehearse(path, target, settings)
    say(f"{path} would be accepted.")
    rows = [("version", version.name), ("digest", version.digest), ("executor", profile.executor)]
    rows += [("tasks", ", ".join(profile.tasks))]
    rows += [("signed by", key) for key in version.signers[::2]]
    print_table(["", ""], rows)


def sign(
    path: ModelPath,
    key: Annotated[Path, typer.Option(dir_okay=False, help="An RSA or P-256 private key, in PEM.")],
    output: Annotated[Path, typer.Option("--output", "-o", dir_okay=False, help="A .crx3 file.")],
    new_key: Annotated[bool, typer.Option("--new-key", help="Make the key first.")] = False,
) -> None:
    """Pack a model into a signed CRX3, and print the key's name for trusted_publishers."""
    from model_cache import signing
    from model_cache.deliver import unpacked
    from model_cache.delivery import look_at
    from model_cache.errors import Refused
    from model_cache.limits import DeliveryLimits

    if new_key == key.exists():
        advice = "exists. Leave out --new-key to use it" if new_key else "is missing. Add --new-key"
        raise typer.BadParameter(f"{key} {advice}.")
    if path.resolve() in key.resolve().parents:
        raise typer.BadParameter(f"{key} would be published with the model. Keep it elsewhere.")
    if output.resolve() == key.resolve():
        raise typer.BadParameter("the output would replace the key. Give it another name.")
    limits = DeliveryLimits()
    try:
        with unpacked(look_at(path, max_files=limits.max_files), limits) as (folder, _):
            if new_key:
                signing.create_key(key)
            publisher = signing.sign_folder(folder, signing.read_key(key), output)
    except Refused as error:
        raise ModelFileNotValid(f"{path} was not signed: {error}") from None
    say(f"Wrote {output}. To trust its key, list this in trusted_publishers:")
    print(publisher)
