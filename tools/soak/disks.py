"""A home whose disks can really fill up, and whose files can really be unreadable, even as root."""

import os
import subprocess
import sys
import tempfile

_OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]
# The home, its cache and its state each get a disk. Then root's right to read anything is dropped.
_MOUNT_AND_RUN = """
set -e
for disk in "$GUIDE_HOME" "$GUIDE_HOME/cache" "$GUIDE_HOME/state"; do
  mkdir -p "$disk"
  mount -t tmpfs -o size=16m,mode=700 soak "$disk"
done
exec setpriv --bounding-set=-all "$@"
"""


def run_on_small_disks(module: str, *arguments: str) -> int:
    """Run a module with such a GUIDE_HOME, which no other program sees. Returns its exit status."""
    if subprocess.run(["env", *_OWN_MOUNTS, "true"], capture_output=True).returncode:
        print("SKIPPED the injected faults, since this system lets no user mount a disk.")
        return int(bool(os.environ.get("CI")))
    command = [*_OWN_MOUNTS, "sh", "-c", _MOUNT_AND_RUN, "sh", sys.executable, "-m", module]
    with tempfile.TemporaryDirectory(prefix="guide-") as home:
        environment = os.environ | {"GUIDE_HOME": home}
        return subprocess.run([*command, *arguments], env=environment).returncode
