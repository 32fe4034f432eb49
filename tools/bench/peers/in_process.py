"""Runs one peer. It times itself, so the pipe to the benchmark costs it nothing.

Usage: python -m tools.bench.peers.in_process RUNTIME MODEL THREADS

Each line of input is a JSON list of calls, and each line of output their seconds and answers.
"""

import json
import os
import sys
import time
from pathlib import Path

from tools.bench.peers.runtimes import RUNTIMES


def main(name: str, model: str, threads: str) -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Runtimes print.
    runtime = RUNTIMES[name](Path(model), int(threads))
    for line in sys.stdin:
        calls = json.loads(line)
        start = time.perf_counter()
        results = [runtime(texts) for texts in calls]
        seconds = time.perf_counter() - start
        answers = [answer for result in results for answer in result]
        print(json.dumps([seconds, answers]), file=replies, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
