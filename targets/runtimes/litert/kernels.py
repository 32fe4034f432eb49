"""The ways in which a graph can be executed, and the order in which the settings ask for them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from targets.executor import LoadOptions

DELEGATES = ("external", "npu", "gpu", "xnnpack", "none", "nnapi")

# Below this size, waking a thread pool for each operator costs more than it saves, and packing
# the weights again is quicker than loading the runtime that can read them from a file.
_LARGE_MODEL_BYTES = 16 << 20
_MOST_CHOSEN_THREADS = 4
# Beyond this, the Python between runs keeps further threads waiting.
_MOST_SIDE_BY_SIDE = 8


@dataclass(frozen=True)
class Kernels:
    """How graphs are executed."""

    delegate: str = "xnnpack"
    num_threads: int = 1
    fp16: bool = False
    weight_cache: Path | None = None
    """The model's prepared folder, if XNNPACK maps the packed weights of graph files from there."""
    library: str | None = None
    library_options: tuple[tuple[str, str], ...] = ()
    afresh: bool = False
    """Whether the graph is opened again for every run. LiteRT cannot reset every kind of state."""

    @property
    def is_plain(self) -> bool:
        """Plain kernels are what the others must agree with."""
        return self.delegate in ("xnnpack", "none") and not self.fp16 and not self.weight_cache

    def __str__(self) -> str:
        if self.weight_cache:
            return "XNNPACK's weight cache"
        name = "XNNPACK" if self.delegate == "xnnpack" else f"Delegate {self.delegate}"
        return f"{name} in fp16" if self.fp16 else name


def side_by_side(model_bytes: int, options: LoadOptions) -> int:
    """How many inputs should run at once, on a thread each. A large model's threads share one."""
    if model_bytes >= _LARGE_MODEL_BYTES or not next(candidates(model_bytes, options, [])).is_plain:
        return 1
    return options.num_threads or min(_MOST_SIDE_BY_SIDE, options.usable_cpus)


def candidates(model_bytes: int, options: LoadOptions, notes: list[str]) -> Iterator[Kernels]:
    """Kernels to try, best first and the built-in ones last. Notes what it passes over."""
    if options.precision == "int8":
        notes.append("Precision int8 is not available for a TFLite graph; it runs as delivered.")
    for kernels in _asked_for(model_bytes, options):
        if obstacle := _obstacle(kernels, options):
            notes.append(f"{kernels} is not available: {obstacle}.")
        else:
            yield kernels


def _asked_for(model_bytes: int, options: LoadOptions) -> Iterator[Kernels]:
    is_large = model_bytes >= _LARGE_MODEL_BYTES
    threads = options.num_threads
    if threads is None:
        threads = min(_MOST_CHOSEN_THREADS, options.usable_cpus) if is_large else 1
    fp16 = options.precision == "fp16"
    is_cached = is_large if options.weight_cache is None else options.weight_cache

    for name in _delegate_names(options):
        kernels = Kernels(name, max(1, threads))
        if name == "external":
            pairs = tuple((key, value) for key, value in options.delegate_options)
            kernels = replace(kernels, library=options.delegate_library, library_options=pairs)
        if fp16 and name in ("gpu", "xnnpack"):
            yield replace(kernels, fp16=True)
        if is_cached and name == "xnnpack" and options.prepared_folder:
            yield replace(kernels, weight_cache=options.prepared_folder)
        yield kernels


def _delegate_names(options: LoadOptions) -> list[str]:
    automatic = ["external", "xnnpack"] if options.delegate_library else ["xnnpack"]
    names = []
    for name in [*options.delegate.lower().replace(",", " ").split(), "xnnpack", "none"]:
        names += automatic if name == "auto" else [name]
    return list(dict.fromkeys(names[: names.index("none") + 1]))


def _obstacle(kernels: Kernels, options: LoadOptions) -> str | None:
    if kernels.delegate not in DELEGATES:
        return "there is no such delegate. `guide delegates` lists them"
    if kernels.delegate == "nnapi":
        return "NNAPI exists on Android only"
    if kernels.delegate == "external" and not kernels.library:
        return "no library is named. Set delegate_library in config.toml"
    if not kernels.is_plain and options.prepared_folder is None:
        return "this load keeps to plain kernels"
    return None
