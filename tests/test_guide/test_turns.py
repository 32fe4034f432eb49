import asyncio

import pytest

from guide._worker import wire
from guide._worker.batch_queue import TakeAlone, Turn, Turns


class Worker:
    """Answers each text with itself, when told to."""

    pid = 1

    def send(self, request, timeout, on_outcome):
        _, self.items, _ = wire.decode_request(request)
        self.end = on_outcome

    def answer(self):
        self.end([item.encode() for item in self.items])


@pytest.fixture
async def line(monkeypatch):
    """A worker whose pace is a millisecond a text, busy with a first call."""
    clock = iter(range(0, 10**9, 1000))
    monkeypatch.setattr("guide._trace.now", lambda: next(clock))
    worker = Worker()
    turns = Turns(lambda: worker)

    def join(*texts, top_k=5, may_share=True):
        answers = asyncio.get_running_loop().create_future()
        sizes, options = [1] * len(texts), {"top_k": top_k}
        turns.join(Turn("classify", texts, sizes, options, None, may_share, answers))
        return answers

    join("pace")
    worker.answer()
    join("first")
    join.turns = turns
    return worker, join


async def test_lone_call_starts_at_once(line):
    worker, _ = line
    assert worker.items == ["first"]


async def test_waiting_calls_go_together_and_get_their_own_answers(line):
    worker, join = line
    one, left, two = join("a"), join("gone"), join("b", "c")
    left.cancel()
    worker.answer()
    assert worker.items == ["a", "b", "c"]
    worker.answer()
    assert (one.result(), two.result()) == ([b"a"], [b"b", b"c"])


@pytest.mark.parametrize("difference", [{"top_k": 1}, {"may_share": False}])
async def test_unlike_calls_keep_apart_and_in_order(line, difference):
    worker, join = line
    join("a"), join("b", **difference), join("c")
    for expected in "abc":
        worker.answer()
        assert worker.items == [expected]


async def test_company_never_makes_a_turn_long(line):
    worker, join = line
    for _ in range(100):
        join("a")
    worker.answer()
    assert len(worker.items) == 19


async def test_batch_takes_shorter_turns_once_a_call_has_had_to_wait(line):
    _, join = line
    alone = join.turns.how_many_fit([1] * 1000, 0, None)
    join("a")
    assert (alone, join.turns.how_many_fit([1] * 1000, 0, None)) == (80, 20)


async def test_shared_failure_blames_nobody(line):
    worker, join = line
    calls = [join("good"), join("bad")]
    worker.answer()
    alone = join("bad", may_share=False)
    failure = wire.Failure("Unknown", "It failed.")
    worker.end(failure)
    worker.end(failure)
    assert [type(each.exception()) for each in calls] == [TakeAlone, TakeAlone]
    assert alone.exception() is failure
