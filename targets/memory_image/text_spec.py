"""Reads and writes the TaskSpec's parameters, which say how a network reads text."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from itertools import pairwise
from typing import TypeVar

import numpy as np

from targets.embedding_networks import DEFAULT_THRESHOLD
from targets.errors import InvalidModel
from targets.memory_image.features import (
    NGRAMS,
    PAGES,
    SCRIPT_IDS,
    SCRIPTS,
    UNICODE_SCRIPTS,
    FeatureFunction,
)
from targets.memory_image.network import Floats, Network
from targets.memory_image.tokens import LONGEST_NGRAM, TOKENISERS

Number = TypeVar("Number", int, float)

FEATURES = "language_identifier_features"
_NAMES = "language_identifier_embedding_names"
_WIDTHS = "language_identifier_embedding_dims"
_THRESHOLD = "reliability_thresh"
_MIN_BYTES = "min_text_size_in_bytes"
_LABEL_THRESHOLDS = "per_lang_reliability_thresholds"
_TOKENISER = "guide_tokenizer"
_LOGIT_SCALES = "guide_logit_scales"
_LARGEST_SCALE = 100

# What Android 10 demands of each n-gram function, with each argument's default.
_NGRAM_ARGUMENTS = {
    "include_terminators": ("true", "false"),
    "include_spaces": ("false", "false"),
    "use_equal_weight": ("false", "false"),
}
_SCRIPT_DETECTORS = {"tiny-script-detector": SCRIPTS, UNICODE_SCRIPTS: UNICODE_SCRIPTS}

_FUNCTION = re.compile(r"([^\s(]+)\s*(?:\(([^()]*)\))?")


@dataclass(frozen=True, kw_only=True)
class TextSpec:
    """What a TaskSpec's parameters say about reading text and judging the answer."""

    functions: Sequence[FeatureFunction]
    """One for each of the network's slots."""
    tokeniser: str = "android"
    threshold: float = DEFAULT_THRESHOLD
    label_thresholds: Mapping[str, float] = field(default_factory=dict)
    min_bytes: int = 20
    logit_scales: Sequence[tuple[float, float]] = ()
    """Rising sizes of a text's tokens in bytes, each with the factor for that text's logits."""

    def scales_for(self, token_bytes: Sequence[int]) -> Floats:
        """A column. Means of rows hide how much evidence there was, which this puts back."""
        return np.array(list(map(self._scale_at, token_bytes)), np.float32)[:, None]

    @cached_property
    def _scale_at(self) -> Callable[[int], float]:
        """Cached, since `interp` would be a twentieth of a lone call."""
        sizes, scales = zip(*self.logit_scales, strict=True)
        return lru_cache(1024)(lambda size: float(np.interp(size, sizes, scales)))

    def parameters(self, network: Network) -> dict[str, str]:
        """For a network with one function to a table."""
        parameters = {
            FEATURES: ";".join(map(str, self.functions)),
            _NAMES: ";".join(f"table{index}" for index in range(len(network.tables))),
            _WIDTHS: ";".join(str(table.width) for table in network.tables),
            _THRESHOLD: str(self.threshold),
            _MIN_BYTES: str(self.min_bytes),
            _TOKENISER: self.tokeniser,
        }
        if self.logit_scales:
            parameters[_LOGIT_SCALES] = ";".join(f"{a:g}={b:g}" for a, b in self.logit_scales)
        return parameters


def read_spec(
    parameters: Mapping[str, str], network: Network, is_flatbuffer: bool = False
) -> TextSpec:
    """Raises InvalidModel unless the parameters suit the network."""
    if is_flatbuffer:
        parameters = _with_flatbuffer_defaults(parameters)
    per_table = [_FUNCTION.findall(item) for item in parameters[FEATURES].split(";")]
    counts = [len(functions) for functions in per_table]
    if counts != list(network.features_per_table):
        taken = network.features_per_table[:20]
        raise _unusable(f"names {counts[:20]} feature functions for tables that take {taken}")
    for name in (_NAMES, _WIDTHS):
        if name not in parameters or len(parameters[name].split(";")) != len(counts):
            raise _unusable(f"needs {len(counts)} items in {name}")
    widths = [table.width for table in network.tables]
    if [_number(int, _WIDTHS, item) for item in parameters[_WIDTHS].split(";")] != widths:
        raise _unusable(f"disagrees in {_WIDTHS} with the tables' widths, {widths}")
    if network.dense_size:
        raise _unusable(f"leaves {network.dense_size} of the first layer's inputs unfilled")

    named = (found for functions in per_table for found in functions)
    functions = [_read_function(name, arguments, is_flatbuffer) for name, arguments in named]
    for function, table in zip(functions, network.slots, strict=True):
        if not 1 <= function.id_dim <= table.rows:
            raise _unusable(f"pairs {function} with a table of {table.rows} rows")
    tokeniser = parameters.get(_TOKENISER, TextSpec.tokeniser)
    if tokeniser not in TOKENISERS:
        raise _unusable(f"names the tokenizer {tokeniser[:80]!r}, not {' or '.join(TOKENISERS)}")
    thresholds = parameters.get(_LABEL_THRESHOLDS, "") if is_flatbuffer else ""
    return TextSpec(
        functions=functions,
        tokeniser=tokeniser,
        threshold=_number(float, _THRESHOLD, parameters.get(_THRESHOLD, TextSpec.threshold)),
        label_thresholds=_read_thresholds(thresholds),
        min_bytes=_number(int, _MIN_BYTES, parameters.get(_MIN_BYTES, TextSpec.min_bytes)),
        logit_scales=_read_scales(parameters[_LOGIT_SCALES]) if _LOGIT_SCALES in parameters else (),
    )


def _with_flatbuffer_defaults(parameters: Mapping[str, str]) -> dict[str, str]:
    if (name := parameters.get("hash_type", "Hash32")) != "Hash32":
        raise _unusable(f"gives hash_type as {name[:80]!r}, and only Hash32 is known")
    lowers = parameters.get("lang_id_lowercase_input") == "true"
    return {
        _MIN_BYTES: "0",
        _TOKENISER: "android-lower-case" if lowers else "android",
        **parameters,
    }


def _read_thresholds(text: str) -> dict[str, float]:
    pairs = (pair.partition("=") for pair in text.split(",") if pair)
    return {label: _number(float, _LABEL_THRESHOLDS, value) for label, _, value in pairs}


def _read_scales(text: str) -> list[tuple[float, float]]:
    number = partial(_number, float, _LOGIT_SCALES)
    pairs = (pair.partition("=") for pair in text.split(";"))
    points = [(number(size), number(scale)) for size, _, scale in pairs]
    is_rising = all(a < b for a, b in pairwise([-1, *(size for size, _ in points), math.inf]))
    if not is_rising or not all(0 < scale <= _LARGEST_SCALE for _, scale in points):
        raise _unusable(
            f"needs rising sizes and positive factors up to {_LARGEST_SCALE} in {_LOGIT_SCALES}"
        )
    return points


def _read_function(name: str, arguments: str, is_flatbuffer: bool) -> FeatureFunction:
    pairs = (argument.partition("=") for argument in arguments.split(","))
    given = {key.strip(): value.strip(' "') for key, _, value in pairs}
    if name == SCRIPTS:
        return _read_script_function(given) if is_flatbuffer else FeatureFunction(name, SCRIPT_IDS)
    if name not in (NGRAMS, PAGES):
        raise _unusable(f"names the function {name[:80]!r}, not {NGRAMS}, {SCRIPTS} or {PAGES}")
    id_dim = _number(int, "id_dim", given.get("id_dim", 10_000))
    if name == PAGES:
        return FeatureFunction(name, id_dim)
    size = _number(int, "size", given.get("size", 3))
    if not 1 <= size <= LONGEST_NGRAM:
        raise _unusable(f"asks for n-grams of {size} characters, outside 1 to {LONGEST_NGRAM}")
    for key, (wanted, default) in _NGRAM_ARGUMENTS.items() if is_flatbuffer else ():
        if given.get(key, default) != wanted:
            raise _unusable(f"has n-grams without {key}={wanted}, which Android refuses too")
    return FeatureFunction(name, id_dim, size)


def _read_script_function(given: Mapping[str, str]) -> FeatureFunction:
    detector = given.get("script_detector_name", "tiny-script-detector")
    if (name := _SCRIPT_DETECTORS.get(detector)) is None:
        raise _unusable(f"names the script detector {detector[:80]!r}, which is not known")
    count = _number(int, "num_supported_scripts", given.get("num_supported_scripts", 172))
    return FeatureFunction(name, min(count, SCRIPT_IDS) if name == SCRIPTS else count)


def _number(kind: Callable[[str], Number], name: str, value: object) -> Number:
    try:
        return kind(str(value))
    except ValueError:
        raise _unusable(f"gives {name} as {str(value)[:80]!r}, which is no number") from None


def _unusable(fault: str) -> InvalidModel:
    return InvalidModel(f"its TaskSpec {fault}. Correct the TaskSpec, or copy the file again.")
