"""Fuzzes each parser in turn, and fails if any gave neither a result nor a clear error."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tools.fuzz import harnesses

_ROW = "{:<16} {:>11} {:>14} {:>9}"


def _fuzz(name: str, seconds: int, folder: Path) -> bool:
    """Whether all went well. The corpus grows from run to run."""
    findings, log = folder / "findings", folder / "log.txt"
    shutil.rmtree(findings, ignore_errors=True)
    for each in (findings, folder / "corpus"):
        each.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, log.open("wb") as output:
        arguments = [name, str(seconds), str(folder), scratch]
        status = subprocess.call(
            [sys.executable, "-m", "tools.fuzz.engine", *arguments],
            stdout=output,
            stderr=output,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        )
    report = log.read_text(errors="replace")
    executions = re.findall(r"executions: (\d+)", report) or ["0"]
    edges = re.findall(r"cov: (\d+)", report) or ["0"]
    found = sorted(path for path in findings.iterdir() if not path.suffix)
    row = name, f"{int(executions[-1]):,}", f"{edges[0]} to {edges[-1]}", len(found)
    print(_ROW.format(*row), *(f"  {path}" for path in found), sep="\n", flush=True)
    if status:
        print(f"  The run ended early. See {log}.", flush=True)
    return not (found or status)


def _replay(name: str, folder: Path) -> None:
    harness = harnesses.named(name)
    paths = [path for path in sorted(folder.glob("*/*")) if not path.suffix]
    with tempfile.TemporaryDirectory() as scratch:
        accepted = sum(harness.accepts(path.read_bytes(), Path(scratch)) for path in paths)
    print(f"{name}: {accepted:,} inputs accepted, {len(paths) - accepted:,} refused")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.fuzz", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(harnesses.NAMES)}; default: all")
    parser.add_argument("--seconds", type=int, default=60, help="of CPU, for each parser")
    parser.add_argument(
        "--folder", type=Path, default=Path("build/fuzz"), help="for corpora, findings and logs"
    )
    parser.add_argument(
        "--replay",
        action="store_true",
        help="run the saved inputs without atheris, as for a debugger or coverage.py",
    )
    arguments = parser.parse_args()
    names = arguments.names or harnesses.NAMES
    if unknown := [name for name in names if name not in harnesses.NAMES]:
        parser.error(f"there is no harness {unknown[0]}. Choose from {', '.join(harnesses.NAMES)}.")
    if arguments.seconds < 1:
        parser.error("--seconds must be at least 1.")
    if arguments.replay:
        for name in names:
            _replay(name, arguments.folder / name)
        return
    print(_ROW.format("Parser", "Executions", "Edges covered", "Findings"), flush=True)
    failed = [name for name in names if not _fuzz(name, arguments.seconds, arguments.folder / name)]
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
