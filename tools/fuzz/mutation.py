"""Mutates a JSON document value by value, so that it stays JSON."""

import copy
import json
from collections.abc import Iterator
from random import Random
from typing import Any

_Place = tuple[Any, Any]
"""A list and an index, or an object and a key."""

_EDGES: list[Any] = [
    *(0, 1, 2, 3, 4, 5, 8, -1, -2, -5, 255, 4096, 65_536, 2**31 - 1, -(2**31), 2**63 - 1, 10**400),
    *(0.0, 0.5, 2.0, -1.0, 1e-40, 3e38, float("inf"), float("nan")),
    *("", "0", "-1", "1e999", "text", "..", "a/b", "\0", "\ud800", "é" * 300),
    *(True, False, None, [], [0], [1, 1], [-1, 2, 3], [0.5], [""], [[]], {}, {"0": 0}, {"": []}),
]
_MOST_CHANGES = 3


def mutated(document: bytes, other: bytes, random: Random) -> bytes:
    """`other` is a document to borrow keys and values from."""
    root, donors = [json.loads(document)], list(_places([json.loads(other)]))
    for _ in range(random.randint(1, _MOST_CHANGES)):
        if places := list(_places(root[0])):
            _change(random.choice(places), random.choice(donors), random)
    return json.dumps(root[0]).encode()


def _change(place: _Place, donor: _Place, random: Random) -> None:
    (holder, key), (lender, lent_key) = place, donor
    value, borrowed = holder[key], copy.deepcopy(lender[lent_key])
    match random.randrange(8):
        case 0:
            del holder[key]
        case 1 if isinstance(holder, list):
            holder.insert(key, copy.deepcopy(value))
        case 1 | 2 if isinstance(holder, dict):
            holder[str(lent_key)] = borrowed
        case 3:
            holder[key] = borrowed
        case 4:
            holder[key] = copy.deepcopy(random.choice(_EDGES))
        case _:
            alike = [edge for edge in (*_EDGES, borrowed) if type(edge) is type(value)]
            holder[key] = copy.deepcopy(random.choice(alike))


def _places(value: Any) -> Iterator[_Place]:
    if isinstance(value, list | dict):
        for key in range(len(value)) if isinstance(value, list) else value:
            yield value, key
            yield from _places(value[key])
