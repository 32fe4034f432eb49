"""What a TaskSpec's parameters say about reading text and judging the answer."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from targets.errors import InvalidModel
from targets.memory_image.features import NGRAMS, PAGES, SCRIPTS, Function
from targets.memory_image.network import Network
from targets.memory_image.scripts import SCRIPT_IDS
from targets.memory_image.tokens import LONGEST_NGRAM, TOKENISERS

Number = TypeVar("Number", int, float)

FEATURES = "language_identifier_features"
_NAMES = "language_identifier_embedding_names"
_WIDTHS = "language_identifier_embedding_dims"
_THRESHOLD = "reliability_thresh"
_MIN_BYTES = "min_text_size_in_bytes"
_TOKENISER = "guide_tokenizer"

_FUNCTION = re.compile(r"([^\s(]+)\s*(?:\(([^()]*)\))?")


@dataclass(frozen=True, kw_only=True)
class Task:
    functions: Sequence[Function]
    """One for each of the network's slots."""
    tokeniser: str = "android"
    threshold: float = 0.5
    min_bytes: int = 20

    def parameters(self, network: Network) -> dict[str, str]:
        """For a network with one function to a table."""
        return {
            FEATURES: ";".join(map(str, self.functions)),
            _NAMES: ";".join(f"table{index}" for index in range(len(network.tables))),
            _WIDTHS: ";".join(str(table.width) for table in network.tables),
            _THRESHOLD: str(self.threshold),
            _MIN_BYTES: str(self.min_bytes),
            _TOKENISER: self.tokeniser,
        }


def read_task(parameters: Mapping[str, str], network: Network) -> Task:
    """Raises InvalidModel unless the parameters suit the network."""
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

    functions = [_read_function(*found) for functions in per_table for found in functions]
    for function, table in zip(functions, network.slots, strict=True):
        if not 1 <= function.id_dim <= table.rows:
            raise _unusable(f"pairs {function} with a table of {table.rows} rows")
    tokeniser = parameters.get(_TOKENISER, Task.tokeniser)
    if tokeniser not in TOKENISERS:
        raise _unusable(f"names the tokenizer {tokeniser[:80]!r}, not {' or '.join(TOKENISERS)}")
    return Task(
        functions=functions,
        tokeniser=tokeniser,
        threshold=_number(float, _THRESHOLD, parameters.get(_THRESHOLD, Task.threshold)),
        min_bytes=_number(int, _MIN_BYTES, parameters.get(_MIN_BYTES, Task.min_bytes)),
    )


def _read_function(name: str, arguments: str) -> Function:
    pairs = (argument.partition("=") for argument in arguments.split(","))
    given = {key.strip(): value.strip(' "') for key, _, value in pairs}
    if name == SCRIPTS:
        return Function(name, SCRIPT_IDS)
    if name not in (NGRAMS, PAGES):
        raise _unusable(f"names the function {name[:80]!r}, not {NGRAMS}, {SCRIPTS} or {PAGES}")
    id_dim = _number(int, "id_dim", given.get("id_dim", 10_000))
    if name == PAGES:
        return Function(name, id_dim)
    size = _number(int, "size", given.get("size", 3))
    if not 1 <= size <= LONGEST_NGRAM:
        raise _unusable(f"asks for n-grams of {size} characters, outside 1 to {LONGEST_NGRAM}")
    return Function(name, id_dim, size)


def _number(kind: Callable[[str], Number], name: str, value: object) -> Number:
    try:
        return kind(str(value))
    except ValueError:
        raise _unusable(f"gives {name} as {str(value)[:80]!r}, which is no number") from None


def _unusable(fault: str) -> InvalidModel:
    return InvalidModel(f"its TaskSpec {fault}. Correct the TaskSpec, or copy the file again.")
