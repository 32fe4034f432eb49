"""Measures guide beside its peers. Only a whole, full run rewrites docs/performance.md."""

import argparse
import sys
import time
import traceback
from collections.abc import Callable, Mapping, Sequence

from guide import GuideError
from tools.bench import page
from tools.bench.environments import WORKSPACE
from tools.bench.errors import CannotMeasure
from tools.bench.report import Report
from tools.bench.running import run_main
from tools.bench.sections import SECTIONS

Sections = Mapping[str, Callable[[Report], str]]


def main(arguments: Sequence[str], sections: Sections = SECTIONS) -> int:
    """0 if every section was measured and met its bars."""
    parser = argparse.ArgumentParser(prog="make bench BENCH=", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SECTION", help=", ".join(sections))
    parser.add_argument("--short", action="store_true", help="few rounds, and so rough figures")
    options = parser.parse_intermixed_args(arguments)
    if unknown := [name for name in options.names if name not in sections]:
        parser.error(f"there is no section {unknown[0]}. Choose from {', '.join(sections)}.")
    if sys.platform != "linux":
        parser.error("the benchmark reads Linux's accounts of processes, so it needs Linux.")
    chosen = {name: run for name, run in sections.items() if name in (options.names or sections)}

    page.filled(page.PAGE.read_text(), dict.fromkeys(chosen, ""))  # Fail now, not at the end.
    report, start = Report(options.short), time.monotonic()
    blocks = _measure(chosen, report)
    failed = [name for name in chosen if name not in blocks]
    is_whole = blocks.keys() == sections.keys() and not options.short

    command = f'make bench BENCH="{" ".join(arguments)}"' if arguments else "make bench"
    blocks["run"] = page.provenance(command, time.monotonic() - start)
    blocks["goals"] = page.goals(report.bars)
    written = page.write(page.PAGE.parent if is_whole else WORKSPACE, blocks, report.comparisons)
    missed = sum(not verdict.is_met for verdict in report.bars.verdicts)
    _tell(f"Missed {missed} of {len(report.bars.verdicts)} goals. Wrote {written}.")
    if failed:
        _tell(f"Not measured: {', '.join(failed)}. The reasons are above.")
    if not is_whole:
        _tell(f"{page.PAGE} is unchanged: only a whole, full run rewrites it.")
    return 1 if failed else report.bars.exit_status


def _measure(sections: Sections, report: Report) -> dict[str, str]:
    """Each section's tables. One that fails does not stop the others."""
    blocks = {}
    for name, measure in sections.items():
        print(f"\n## {name}\n", flush=True)
        start, verdicts, compared = time.monotonic(), report.bars.verdicts[:], report.comparisons[:]
        try:
            blocks[name] = measure(report)
        except Exception as error:  # Minutes of other sections' results are at stake.
            if not isinstance(error, CannotMeasure | GuideError):
                traceback.print_exc()
            report.bars.verdicts, report.comparisons = verdicts, compared
            _tell(f"{name} was not measured: {error}")
        else:
            print(f"\n{blocks[name]}\n", flush=True)
            _tell(f"{name} took {time.monotonic() - start:.0f} s.")
    return blocks


def _tell(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


if __name__ == "__main__":
    run_main(main)
