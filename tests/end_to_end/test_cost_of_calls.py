"""A call takes no more memory or work than its answer needs."""

import json
import re
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper

from guide import LimitExceeded
from guide._worker.answers import encode_rows
from guide._worker.loading import load
from tests.support.daemons import QUICK
from tests.support.models import answering, model
from tests.support.onnx_graphs import floats, model_bytes
from tests.support.processes import frozen, round_trips, worker_of
from tests.support.raw_socket import RawSocket, call
from tools.home import temporary_home, wait_for
from tools.tiny_models import word_vector_classifier

MIB = 1 << 20


@pytest.fixture(scope="module")
def daemon():
    with temporary_home() as home:
        # The limits are a quarter of the usual, and so is the largest block that glibc keeps.
        home.environment["MALLOC_MMAP_THRESHOLD_"] = str(8 * MIB)
        home.configure(
            f"{QUICK}rescan_seconds = inf\n"
            f"[limits]\nmax_message_bytes = {16 * MIB}\nmax_buffered_bytes = {64 * MIB}\n"
            f"max_text_bytes = {MIB}"
        )
        home.drop("spam.tflite", model("m"))
        answering(home.start())
        yield home


def memory_of(pid, field):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) << 10


def peak_growth(pid):
    """A function that says how far the process has grown at most since now."""
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    before = memory_of(pid, "VmRSS")
    return lambda: memory_of(pid, "VmHWM") - before


@pytest.mark.parametrize("is_escaped", [False, True])
def test_texts_with_an_emoji_stay_within_the_buffers(daemon, is_escaped):
    texts = [f"{'good bad '[n % 2 * 5 :]}🙂{'x' * 150_000}" for n in range(100)]
    texts[1:3] = "", "🙂" + "x" * MIB
    request = json.loads(call("ClassifyBatch", target="spam", texts=texts)[:-1])
    message = json.dumps(request, ensure_ascii=is_escaped).encode() + b"\0"

    def ask(_):
        with RawSocket(daemon) as connection:
            return connection.ask(message)["parameters"]["outcomes"]

    growth = peak_growth(daemon.pid)
    with ThreadPoolExecutor() as threads:
        replies = list(threads.map(ask, range(3)))

    assert growth() < 64 * MIB
    with RawSocket(daemon) as connection:
        few = connection.ask(call("ClassifyBatch", target="spam", texts=texts[:5]))
    assert [outcomes[:5] for outcomes in replies] == [few["parameters"]["outcomes"]] * 3
    assert [len(outcomes) for outcomes in replies] == [100] * 3


@pytest.mark.parametrize(
    ("length", "count", "cause"), [(15 * MIB, 1, "max_text_bytes"), (1, 2 * MIB, "JSON values")]
)
def test_what_would_not_fit_once_parsed_is_refused_unparsed(daemon, length, count, cause):
    growth = peak_growth(daemon.pid)

    with pytest.raises(LimitExceeded, match=cause):
        daemon.client.rerank("spam", "🙂" + "x" * length, ["🙂"] * count)

    assert growth() < 48 * MIB


def test_calls_count_at_their_parsed_size(daemon):
    message = call("Classify", target="spam", text="🙂" + "x" * (MIB - 10))
    connections = [RawSocket(daemon) for _ in range(20)]
    with frozen(worker_of(daemon)):
        for connection in connections:
            connection.send(message)
            wait_for(lambda sent=connection: not sent.unread_bytes())
        round_trips(daemon)

    errors = []
    for connection in connections:
        with connection:
            errors.append(connection.receive().get("error"))
    assert errors.count(None) == 15
    assert set(errors) == {None, "org.optimizationguide.Overloaded"}


def test_a_run_whose_output_cannot_be_sent_is_refused_before_it_is_encoded(daemon):
    size = helper.make_tensor_value_info("size", TensorProto.INT64, [1])
    node = helper.make_node("ConstantOfShape", ["size"], ["y"])
    daemon.drop("zeros.onnx", model_bytes([node], [size], [floats("y")]))
    assert daemon.client.run("zeros", [np.array([3])]).outputs["y"].shape == (3,)
    growths = [peak_growth(pid) for pid in (daemon.pid, daemon.status("zeros").pid)]

    with pytest.raises(LimitExceeded, match="answer would be longer"):
        daemon.client.run("zeros", [np.array([10 * MIB])])

    assert growths[0]() < 4 * MIB
    assert growths[1]() < 100 * MIB  # The output, and the runtime's copy of it.


def test_an_answer_that_cannot_fit_is_refused_after_its_first_few_items(home):
    # Gathered up to the message's limit, the answers would fill the buffers, which is Overloaded.
    limits = "max_message_bytes = 14_000_000\nmax_buffered_bytes = 9_000_000"
    home.configure(f"{QUICK}[limits]\n{limits}")
    home.drop("wide.tflite", word_vector_classifier(labels=[f"{n:>80}" for n in range(15)]))
    home.start()

    with pytest.raises(LimitExceeded, match="answer would be longer"):
        home.client.classify_batch("wide", ["x"] * 10_000, top_k=0)

    assert len(home.client.classify_batch("wide", ["x"] * 4000, top_k=0).outcomes) == 4000


def test_nine_digits_give_back_every_float32():
    bits = np.random.default_rng(0).integers(0, 1 << 32, 20_000, np.uint32)
    values = np.append(bits.view(np.float32), np.float32([0, -0.0, 1, 123456792, 1e9, 1e-45]))
    values = values[np.isfinite(values)]

    (vector,), scores = encode_rows(values[None], []), encode_rows(values, [])

    assert vector == b"[%b]" % b",".join(scores)
    assert max(map(len, scores)) == len("-1.23456789e-10")
    assert {type(number) for number in json.loads(vector)} == {float}
    assert np.float32(json.loads(vector)).tobytes() == values.tobytes()


def test_a_checks_label_may_be_in_another_normal_form(daemon):
    classifier = word_vector_classifier(labels=("légitime", "indésirable"))
    daemon.drop("plain.tflite", classifier)
    label = unicodedata.normalize("NFD", daemon.client.classify("plain", "x").categories[0].label)
    card = f'[[check]]\ntext = "x"\nlabel = "{label}"'

    daemon.drop("checked", {"model.tflite": classifier, "guide.toml": card.encode()})

    assert daemon.client.classify("checked", "x").categories[0].label != label


def test_an_infinite_setting_is_valid_json(daemon):
    with RawSocket(daemon) as connection:
        settings = connection.ask(call("control.GetConfig"))["parameters"]["settings"]

    assert [each["value"] for each in settings if each["key"] == "rescan_seconds"] == ["Infinity"]


def test_topics_stop_when_their_turn_is_over(reference_data):
    folder = str(reference_data / "topics" / "v5")
    topics = load(folder=folder, prepared_folder=None, is_trial=False, checks=[])
    hosts = ["github.com", "espn.com", "bbc.co.uk"] * 700

    whole, part = (topics.answer("topics", hosts, options) for options in ({}, {"seconds": 0}))

    assert 0 < len(part) < len(whole) == len(hosts)
    assert part == whole[: len(part)]
