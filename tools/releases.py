"""Installs past releases, from git's history, and the checkout, each as a user has it."""

import os
import subprocess
import sys
import sysconfig
import venv
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]

RELEASES = {
    "0.1.0": "5bb69ea90f38cdd5ee1f0a28d9a0645904b2736e",
}
"""The commit of each version, oldest first."""


def wheel_of_release(version: str, scratch: Path) -> Path:
    commit, source = RELEASES[version], scratch / f"{version}.tar.gz"
    if subprocess.run(["git", "cat-file", "-e", commit], cwd=CHECKOUT).returncode:
        sys.exit(f"This clone lacks release {version} ({commit}). Run `git fetch --unshallow`.")
    run("git", "archive", "--prefix", "source/", "--output", source, commit)
    return _wheel_of(source, scratch / f"wheel-{version}")


def file_of_release(version: str, name: str, folder: Path) -> Path:
    """A copy in `folder`."""
    command = ["git", "show", f"{RELEASES[version]}:{name}"]
    folder.mkdir(parents=True, exist_ok=True)
    (path := folder / Path(name).name).write_bytes(subprocess.check_output(command, cwd=CHECKOUT))
    return path


def wheel_of_checkout(scratch: Path) -> Path:
    """With what is not committed yet."""
    return _wheel_of(CHECKOUT, scratch / "wheel-checkout")


def _wheel_of(source: Path, folder: Path) -> Path:
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, source)
    (wheel,) = folder.iterdir()
    return wheel


@dataclass(frozen=True)
class Installation:
    """A virtual environment with a `guide` of its own, which borrows this one's dependencies."""

    folder: Path

    @classmethod
    def of(cls, wheel: Path, folder: Path) -> "Installation":
        venv.create(folder, symlinks=True)
        packages = sysconfig.get_path("purelib", "venv", {"base": folder})
        # Python reads no .pth file in a folder that a .pth file names, so the editable install of
        # the checkout stays out of sight.
        borrowed = [path for path in sys.path if Path(path).name == "site-packages"]
        Path(packages, "borrowed.pth").write_text("\n".join(borrowed))
        installation = cls(folder)
        installation.replace_with(wheel)
        pip(installation.python, "install", wheel)  # Any dependency that we have since dropped.
        return installation

    @property
    def python(self) -> Path:
        return self.folder / "bin" / "python"

    @property
    def script(self) -> Path:
        return self.folder / "bin" / "guide"

    def replace_with(self, wheel: Path) -> None:
        """Even if its version is the same."""
        pip(self.python, "install", "--no-deps", "--force-reinstall", wheel)


def pip(python: Path, *arguments: str | Path) -> None:
    """Of an environment that has none of its own."""
    command = (sys.executable, "-m", "pip", "--python", python, *arguments)
    run(*command, cwd=python.parent, env=user_variables())


def user_variables() -> dict[str, str]:
    """Without those that could lead Python to the checkout."""
    return {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}


def run(*command: str | Path, cwd: Path = CHECKOUT, env: dict[str, str] | None = None) -> str:
    result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{command} ended with {result.returncode}:\n{result.stdout}{result.stderr}")
    return result.stdout
