"""`guide browser install` and `uninstall`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from guide._cli.output import print_table, say
from guide._cli.parameters import Option, UsageError
from guide._paths import Paths

if TYPE_CHECKING:
    from guide._desktop.browsers import Browser, Extension

ExtensionId = Annotated[
    str, Option("--extension-id", help="As chrome://extensions or about:debugging shows it.")
]
BrowserNames = Annotated[
    list[str] | None,
    Option("--browser", help="chrome, chromium, edge, brave or firefox. May be repeated."),
]
UserDataDir = Annotated[
    Path | None, Option(help="For a browser that is started with --user-data-dir.")
]


def install(
    extension_id: ExtensionId, names: BrowserNames = None, user_data_dir: UserDataDir = None
) -> None:
    """Let an extension ask the daemon questions, in the browsers that you have."""
    from guide._desktop.browsers import allow, write_launcher

    extension, browsers = _choose(extension_id, names, user_data_dir)
    if not names:
        browsers = [browser for browser in browsers if browser.profile_folder.is_dir()] or browsers
    launcher = write_launcher(Paths.find())
    for browser in browsers:
        allow(browser, extension, launcher)
    print_table(["Browser", "Manifest"], [[browser.name, browser.manifest] for browser in browsers])


def uninstall(
    extension_id: ExtensionId, names: BrowserNames = None, user_data_dir: UserDataDir = None
) -> None:
    """Take that permission from one extension. Others keep theirs."""
    from guide._desktop.browsers import disallow

    extension, browsers = _choose(extension_id, names, user_data_dir)
    changed = [browser.name for browser in browsers if disallow(browser, extension)]
    say(f"Removed it from {', '.join(changed)}." if changed else "No browser had allowed it.")


def _choose(
    identity: str, names: list[str] | None, user_data_dir: Path | None
) -> "tuple[Extension, list[Browser]]":
    from guide._desktop.browsers import Extension, chromium_at, known_browsers

    extension = Extension.parse(identity.strip())
    if extension is None:
        raise UsageError("an extension's id is 32 letters a to p, or Firefox's name@domain.")
    if user_data_dir and (extension.is_firefox or names):
        raise UsageError("--user-data-dir goes with neither Firefox nor --browser.")
    if user_data_dir:
        return extension, [chromium_at("chromium", user_data_dir.absolute())]
    suited = {b.name: b for b in known_browsers() if b.is_firefox == extension.is_firefox}
    chosen = [name.lower() for name in names or suited]
    if not set(chosen) <= suited.keys():
        raise UsageError(f"this id suits only {', '.join(suited)}.")
    return extension, [suited[name] for name in chosen]
