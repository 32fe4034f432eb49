"""Commands on a model's files, which need no daemon: check and sign."""

from pathlib import Path
from typing import Annotated

from guide._cli.home import read_settings
from guide._cli.options import ModelPath
from guide._cli.output import print_table, say
from guide._cli.output_file import check_output
from guide._cli.parameters import Option, UsageError
from guide._cli.sources import Source, local_copy
from guide._errors import ModelFileNotValid


def check(
    source: Source,
    target: Annotated[
        str | None, Option(help="Apply this target's settings, not the defaults.")
    ] = None,
) -> None:
    """Say whether a model would be accepted, without delivering it."""
    from guide._local.check_model import rehearse

    with local_copy(source) as path:
        if not path.exists():
            raise UsageError(f"{path} does not exist.")
        try:
            version, profile = rehearse(path, target, read_settings())
        except ModelFileNotValid as error:  # A download's folder would mean nothing to the user.
            raise ModelFileNotValid(error.message.replace(str(path), source, 1)) from None
    say(f"{source} would be accepted.")
    rows = [("version", version.name), ("digest", version.digest), ("executor", profile.executor)]
    rows += [("tasks", ", ".join(profile.tasks))]
    rows += [("signed by", key) for key in version.signers[::2]]
    print_table(["", ""], rows)


def sign(
    path: ModelPath,
    key: Annotated[Path, Option(dir_okay=False, help="An RSA or P-256 private key, in PEM.")],
    output: Annotated[Path, Option("--output", "-o", dir_okay=False, help="A .crx3 file.")],
    new_key: Annotated[bool, Option("--new-key", help="Make the key first.")] = False,
) -> None:
    """Pack a model into a signed CRX3, and print the key's name for trusted_publishers."""
    from model_cache import signing
    from model_cache.deliver import unpacked
    from model_cache.delivery import look_at
    from model_cache.errors import Refused
    from model_cache.limits import DeliveryLimits

    if new_key == key.exists():
        advice = "exists. Leave out --new-key to use it" if new_key else "is missing. Add --new-key"
        raise UsageError(f"{key} {advice}.")
    if path.resolve() in key.resolve().parents:
        raise UsageError(f"{key} would be published with the model. Keep it elsewhere.")
    if output.resolve() == key.resolve():
        raise UsageError("the output would replace the key. Give it another name.")
    check_output(output)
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
