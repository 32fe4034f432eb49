"""The harnesses keep in step with the parsers. None of this needs atheris."""

import json
from random import Random

import pytest

from targets.paddle.formats.reading import read_program
from targets.paddle.program import Operator, Program
from tools.fuzz import harnesses
from tools.fuzz.mutation import mutated
from tools.fuzz.naive_buffers import naive_buffer

MOST_SEEDS = 12
MUTATIONS = 40


@pytest.mark.parametrize("name", harnesses.NAMES)
def test_seeds_get_through_and_their_mutations_fail_clearly(name, tmp_path):
    harness, random = harnesses.named(name), Random(0)
    seeds = list(harness.seeds(tmp_path))[:MOST_SEEDS]

    assert any([harness.accepts(seed, tmp_path) for seed in seeds])  # noqa: C419

    for _ in range(MUTATIONS):
        seed, other = random.choices(seeds, k=2)
        at = random.randrange(len(seed))
        changed = seed[:at] + random.randbytes(1) + seed[at + 1 :]
        harness.accepts(mutated(seed, other, random) if harness.is_json else changed, tmp_path)


def test_mutated_json_is_still_json():
    random, documents = Random(0), [b'{"a": [1, "b"]}']
    for _ in range(200):
        documents.append(mutated(random.choice(documents), b'{"c": [true]}', random))

    assert len({repr(json.loads(document)) for document in documents}) > 100


@pytest.mark.parametrize("meta_version", [0, 1, 2])
def test_a_written_naive_buffer_reads_back(meta_version, tmp_path):
    attributes = {"i": -3, "f": 0.5, "s": "a", "b": True, "is": [1, 2], "fs": [1.5], "ss": ["x"]}
    operators = [Operator("op", {"X": ["x", "y"]}, {"Out": ["z"]}, attributes)]
    (tmp_path / "m.nb").write_bytes(naive_buffer(Program("", operators, {}, {}), meta_version))

    assert read_program(tmp_path / "m.nb").operators == operators
