"""Compiles the tests' external delegate."""

import shutil
import subprocess
from pathlib import Path

from tests.support.prerequisites import require


def compile_scaling_delegate(folder):
    require(shutil.which("cc"), "no C compiler: install gcc")
    library = folder / "libscaling.so"
    source = Path(__file__).with_name("scaling_delegate.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    return str(library)
