"""Runs the Ray example on a local cluster, and compares its answers with the daemon's.

It needs a Python that has both this project and `ray[data]`. The cluster has a home of its own, so
the model reaches it only in a pickle, and all its processes have a user's `targets.py` in reach.
"""

import argparse
import os
import random
import string
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from guide import Category
from tools.bars import Bars
from tools.home import temporary_home
from tools.reference_data import reference_folder

EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "classify_with_ray.py"
BATCH = 5000
WORDS = ("news", "shop", "sport", "bank", "game", "travel", "music", "food", "health", "school")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, default=reference_folder() / "topics" / "v5")
    parser.add_argument("--lines", type=int, default=100_000)
    arguments = parser.parse_args()
    model, texts = arguments.model.resolve(), made_up_hosts(arguments.lines)

    expected = from_daemon(model, texts)
    rows = from_ray(model, texts)
    bars = Bars()
    amiss = len(expected.keys() ^ {text for text, _ in rows}) + abs(len(rows) - len(texts))
    bars.at_most(f"Lines lost or repeated, of {len(texts):,}", amiss, 0)
    pairs = [(best, expected[text]) for text, best in rows if text in expected]
    bars.at_most("Other labels", sum(ours.label != theirs.label for ours, theirs in pairs), 0)
    worst = max(abs(ours.score - theirs.score) for ours, theirs in pairs)
    bars.at_most("Worst difference of scores, in millionths", worst * 1e6, 100)
    sys.exit(bars.exit_status)


def made_up_hosts(count: int) -> list[str]:
    """All different, and of several lengths."""
    chance = random.Random(0)
    hosts: dict[str, None] = {}
    while len(hosts) < count:
        words = chance.choices(WORDS, k=chance.randint(1, 4))
        letters = "".join(chance.choices(string.ascii_lowercase, k=chance.randint(1, 5)))
        hosts[" ".join([letters, *words, chance.choice(["com", "org", "co uk"])])] = None
    return list(hosts)


def from_daemon(model: Path, texts: Sequence[str]) -> dict[str, Category]:
    with temporary_home() as daemon:
        daemon.start().client.add("compared", model)
        began = time.perf_counter()
        outcomes = [
            outcome
            for start in range(0, len(texts), BATCH)
            for outcome in daemon.client.classify_batch(
                "compared", texts[start : start + BATCH], 1
            ).outcomes
        ]
        print(f"The daemon took {time.perf_counter() - began:.0f} s.")
    return {
        text: outcome.categories[0]
        for text, outcome in zip(texts, outcomes, strict=True)
        if outcome.categories
    }


def from_ray(model: Path, texts: Sequence[str]) -> list[tuple[str, Category]]:
    from pyarrow import parquet

    with tempfile.TemporaryDirectory(prefix="ray-") as name, local_cluster(Path(name)) as address:
        project = Path(name)
        (project / "texts.txt").write_text("\n".join(texts))
        own = {"RAY_ADDRESS": address, "GUIDE_HOME": f"{name}/driver"}
        began = time.perf_counter()
        command = [sys.executable, str(EXAMPLE), str(model), "texts.txt", "answers"]
        subprocess.run(command, cwd=project, env=os.environ | own, check=True)
        print(f"The example took {time.perf_counter() - began:.0f} s, from start to end.")
        if not any(Path(name, "cluster").rglob("model")):
            raise RuntimeError("The cluster did not unpack a model of its own.")
        rows = parquet.read_table(project / "answers").to_pylist()
    return [(row["text"], Category(row["label"], row["score"])) for row in rows if not row["error"]]


@contextmanager
def local_cluster(scratch: Path) -> Iterator[str]:
    """The address of a cluster that keeps to this machine."""
    # Without this file Ray asks the clouds' metadata services where it is, even with reports off.
    (scratch / "ray_bootstrap_config.yaml").write_text("{}")
    (scratch / "targets.py").write_text("raise SystemExit('This is not the one to import.')\n")
    os.environ.update(
        PYTHONPATH=str(scratch),
        HOME=str(scratch),
        GUIDE_HOME=str(scratch / "cluster"),
        RAY_USAGE_STATS_ENABLED="0",
        RAY_DATA_USAGE_DISABLED="1",
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # On any system, this means loopback only.
    )
    import ray

    context = ray.init("local", include_dashboard=False, _temp_dir=str(scratch / "tmp"))
    try:
        yield context.address_info["gcs_address"]
    finally:
        ray.shutdown()


if __name__ == "__main__":
    main()
