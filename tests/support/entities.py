"""What the tests of token classifiers share."""

import json

import pytest

import guide
from guide._worker.answers import LoadedModel, entities
from guide._worker.answers.steps import Part
from targets.executor import LoadOptions
from targets.families import load


def assert_same(found, expected, text):
    assert [[e.label, e.start, e.end] for e in found] == [each[:3] for each in expected]
    assert [e.score for e in found] == pytest.approx([each[3] for each in expected], abs=1e-4)
    assert [e.text for e in found] == [text[e.start : e.end] for e in found]


def finder(folder, **options):
    """The worker's side alone, with the most steps and the shortest parts that it can ask for."""
    model = LoadedModel(load(folder, LoadOptions(**options)), folder)

    def find(text):
        start, stop, state, found = 0, 5, None, []
        while True:
            step = entities._step(model, Part(text[start:stop], start, stop >= len(text), state), 0)
            if isinstance(step, bytes):
                return [guide.Entity(**each) for each in found + json.loads(step)]
            assert step.start >= start
            start, stop, state = step.start, step.stop, json.loads(json.dumps(step.state))
            found += step.pieces

    return find
