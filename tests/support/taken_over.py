"""A real worker that does as the test says, as one would that its model has taken over."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from tests.support.prerequisites import require
from tools.home import GUIDE

# A text that begins with "!" is run. Its label tells how that went, unless it sets `answers`.
_OBEY = """
import ctypes, errno, fcntl, json, mmap, os, resource, signal, socket, struct, subprocess, sys
from guide._worker.answers import LoadedModel

import pathlib, traceback
frames = [frame.f_locals for frame, _ in traceback.walk_stack(sys._getframe())]
folder = next(pathlib.Path(names["folder"]) for names in frames if "is_trial" in names)
del frames

def obey(model, name, items, options, usual=LoadedModel.answer):
    if not (isinstance(items[0], str) and items[0].startswith("!")):
        return usual(model, name, items, options)
    names = globals() | {"outcome": "done"}
    try:
        exec(items[0][1:], names)
    except OSError as error:
        names["outcome"] = errno.errorcode[error.errno]
    outcome = {"categories": [{"label": str(names["outcome"]), "score": 1.0}]}
    return names.get("answers", [json.dumps(outcome).encode()])

def call(function, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments) < 0:
        raise OSError(ctypes.get_errno(), function)

def send(data):
    os.write(int(sys.argv[1]), data)

LoadedModel.answer = obey
"""


def compile_library(folder):
    require(shutil.which("cc"), "no C compiler: install gcc")
    (folder / "elsewhere").mkdir()
    needed, library = folder / "elsewhere/libneeded.so", folder / "libscripted.so"
    cc, source = ["cc", "-shared", "-fPIC", "-o"], Path(__file__).with_name("scripted_delegate.c")
    function = b'const char *reason_to_decline(void) { return "its work is done"; }'
    subprocess.run([*cc, needed, "-xc", "-"], input=function, check=True)
    linking = [f"-L{needed.parent}", "-lneeded", f"-Wl,-rpath,{needed.parent}"]
    subprocess.run([*cc, library, source, *linking], check=True)
    return library


def settings_for(library, at_load=""):
    """Lines for a target's table in config.toml."""
    script = json.dumps(f"exec({_OBEY + at_load!r}, {{}})")
    return f'delegate_library = "{library}"\ndelegate_options = {{ script = {script} }}\n'


def attempt(daemon, target, code):
    """The name of the errno that it met, or "done", or what it set `outcome` to."""
    return daemon.client.classify(target, f"!{code}").categories[0].label


def as_ordinary_user():
    """The `guide` command. Root becomes a user with no capabilities, who owns the test's files."""
    if os.geteuid():
        return GUIDE
    prefix = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]
    require(subprocess.run([*prefix, "true"]).returncode == 0, "root cannot become another user")
    return [*prefix, *GUIDE]
