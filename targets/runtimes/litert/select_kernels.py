"""Finds the best kernels that run a TFLite graph correctly here."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from targets.errors import InvalidModel
from targets.executor import LoadOptions
from targets.runtimes.litert.kernels import Kernels, candidates
from targets.runtimes.litert.session import RUNTIME_ERRORS, reason, recording

T = TypeVar("T")

# Besides LiteRT's own: a full disk, and a release of LiteRT whose bindings have changed.
_CANDIDATE_ERRORS = (*RUNTIME_ERRORS, OSError, ImportError, AttributeError, TypeError)
# Graphs are compiled ahead of time for these, into operators that nothing else knows.
_WITH_OWN_OPERATORS = ("external", "npu")


def start(
    try_out: Callable[[Kernels], T],
    model_bytes: int,
    options: LoadOptions,
    probe: Callable[[T], object] | None = None,
    *,
    is_stateful: bool = False,
) -> tuple[T, Kernels, list[str]]:
    """Find kernels on which `try_out` succeeds. Returns its result, them, and notes for status.

    `try_out` should load the model and run it, since some graphs fail only when they are run.
    Kernels that are not plain serve only if all those runs agree with plain ones. Where the
    arithmetic differs too, so must the runs that `probe` makes with the result: give it varied
    inputs. Both should use the same inputs at every load, since the plain answers are cached.
    """
    notes: list[str] = []
    passed_over: list[str] = []
    failure: Exception | None = None
    if is_stateful:
        options = replace(options, weight_cache=False)  # Each run would verify it again.
        notes.append("The graph keeps state, so every call starts it afresh.")
    for candidate in candidates(model_bytes, options, notes):
        kernels = replace(candidate, afresh=is_stateful)
        try:
            if kernels.is_plain or options.prepared_folder is None:
                return try_out(kernels), kernels, notes
            result, note = _try_guarded(try_out, probe, kernels, options.prepared_folder)
        except _CANDIDATE_ERRORS as error:
            if kernels.is_plain and not isinstance(error, RUNTIME_ERRORS):
                raise
            failure = error
            verdict = "rejected the model" if kernels.is_plain else "does not serve"
            notes.append(f"{kernels} {verdict} ({reason(error)}).")
            if kernels.delegate in _WITH_OWN_OPERATORS:
                passed_over.append(notes[-1])
        else:
            return result, kernels, [*notes, note]
    assert failure is not None  # The built-in kernels are always tried.
    raise InvalidModel(
        f"LiteRT cannot run it ({reason(failure)}). If the copy is truncated or damaged, copy it "
        "again; otherwise convert the model again, with built-in operators only."
        + "".join(f" {note}" for note in passed_over)
    ) from failure


def _try_guarded(
    try_out: Callable[[Kernels], T],
    probe: Callable[[T], object] | None,
    kernels: Kernels,
    root: Path,
) -> tuple[T, str]:
    """The result, and a note for status. Raises RuntimeError if the answers are wrong."""
    from targets.runtimes.litert import guard  # A plain load never needs it.

    with recording() as runs:
        result = try_out(kernels)
        # A wrong weight cache shows on any input, and this is the usual load of a large model.
        if probe is not None and kernels.weight_cache is None:
            probe(result)
    try:
        difference = guard.disagreement(runs, kernels, root)
    except guard.NothingToCompare:
        if kernels.delegate not in _WITH_OWN_OPERATORS:
            raise RuntimeError("there is no plain model to compare it with") from None
        return result, f"{kernels} serves unchecked, since nothing else can run this graph."
    if difference:
        raise RuntimeError(f"it disagrees with the plain model: {difference}")
    return result, f"{kernels} serves, having agreed with the plain model."
