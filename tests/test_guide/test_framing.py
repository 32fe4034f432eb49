import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guide import EmptyOrInvalidInput, LimitExceeded
from guide._settings.model import Limits
from guide._varlink.framing import TOO_LONG, Deframer
from guide._varlink.messages import encode_json, parse_call, parse_lazily

LIMIT = 12


@given(st.lists(st.binary(max_size=2 * LIMIT).filter(lambda m: b"\0" not in m)), st.data())
def test_however_a_stream_is_cut_its_messages_are_the_same(messages, data):
    stream = b"".join(message + b"\0" for message in messages)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(stream)))))
    deframer, received = Deframer(), []

    for start, end in pairwise([0, *cuts, len(stream)]):
        received += deframer.feed(stream[start:end], LIMIT)
        assert deframer.held_bytes <= LIMIT

    assert received == [message if len(message) <= LIMIT else TOO_LONG for message in messages]


@given(st.text('[]{}"\\,x', max_size=40), st.integers(0, 12))
def test_depth_counts_only_what_is_outside_strings(text, depth):
    value = text
    for _ in range(depth):
        value = [text, value]
    message = json.dumps({"method": "m", "parameters": {text: value}}).encode()
    limits = Limits(max_json_depth=8)

    if depth + 2 > 8:
        with pytest.raises(LimitExceeded):
            parse_call(message, limits)
    else:
        assert parse_call(message, limits).parameters == {text: value}


@given(st.binary().filter(lambda message: b"method" not in message))
def test_noise_gets_a_named_error(message):
    with pytest.raises((EmptyOrInvalidInput, LimitExceeded)):
        parse_call(message, Limits())


TEXTS = st.text('[]",:\\u0a \né🙂\ud800', max_size=8)


@given(TEXTS, st.lists(TEXTS), st.booleans(), st.sampled_from([None, 1]))
def test_texts_that_stay_encoded_read_the_same(query, texts, is_escaped, indent):
    call = {"method": "m", "parameters": {"query": query, "texts": texts, "shape": [1]}}
    message = json.dumps(call, ensure_ascii=is_escaped, indent=indent)

    lazy = parse_lazily(message.encode(errors="backslashreplace"), max_text_bytes=100)

    lists = {name: list(each) for name, each in lazy.long_lists.items()}
    assert lazy.parameters | lists == call["parameters"]


def test_no_reply_holds_a_number_that_json_lacks():
    assert encode_json([float("inf"), float("nan"), 1.5]) == b'["Infinity","NaN",1.5]'
