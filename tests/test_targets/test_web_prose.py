"""The `folded-prose` tokenizer reads a text's prose, and none of what surrounds it on the web."""

import itertools
import time
from dataclasses import replace

import numpy as np
import pytest

from targets.executor import LoadOptions
from targets.memory_image.executor import executor_for
from targets.memory_image.features import NGRAMS, FeatureFunction
from targets.memory_image.model_file import data_store_image, read_model
from targets.memory_image.prose import NAME, OPERATOR
from targets.memory_image.text_spec import TextSpec
from targets.memory_image.tokens import folded_letters, folded_prose
from tools.tiny_images import make_network

NETWORK = make_network([(7, 4)], [1], [5, 2])
SPEC = TextSpec(functions=[FeatureFunction(NGRAMS, 7, 2)], threshold=0, min_bytes=1)


def read(text):
    return b" ".join(folded_prose(text)).decode().replace(NAME, "N").replace(OPERATOR, "O")


def executor(spec, labels=("a", "b")):
    image = data_store_image(NETWORK, spec.parameters(NETWORK), labels)
    return executor_for(read_model(image), LoadOptions())


@pytest.mark.parametrize(
    ("text", "prose"),
    [
        ("Mira esto https://www.example.com/best-news?id=3 ya", "mira esto ya"),
        ("mira...HTTP://example.com/the-news", "mira"),
        ("voir (https://fr.example.org/wiki/Été) ici", "voir ici"),
        ("詳しくはhttps://example.com/helpをご覧ください", "詳しくは をご覧ください"),
        ("su bit.ly/free, WWW.SHOP.EXAMPLE o example.com", "su o"),
        ("an john.smith+news@example.co.uk, bitte", "an bitte"),
        ("@john_doe @иван merci ! #blessed r/travel :smile:", "merci"),
        ('<p class="lead text">caf&eacute;&nbsp;noir</p><!-- a > b -->', "café noir"),
        ("<STYLE>p { color: red }</style>hej<script>if (a<b) go()", "hej"),
        ("[texto](https://a.b/c) **fett** _kursiv_ [b]gras[/b]", "texto fett kursiv gras"),
        ("usa `git push` o ```\nmake all\n``` ya", "usa o ya"),
        ("Hola {name}, {{ user }} %s %(count)d", "hola"),
        ("getElementById user_name 550e8400-e29b /usr/bin $HOME --force", "N N N N N N"),
        ("rm -f btn-dark-outline-lg > out", "rm N N O out"),
        ("for (i = 0; i < n; i++) { console.log(a[n]); }", "for i O i O n i O O N O a O n O O"),
    ],
)
def test_only_prose_and_marks_for_code_are_left(text, prose):
    assert read(text) == prose


@pytest.mark.parametrize(
    "text",
    [
        "und/oder z.B. 10km, 50%ig & mehr",
        "O`zbekiston go`zal",
        "na hÉireann, i nGaeilge, iPhone",
        "voilà...bon. 3<4 et 5>2 : ok",
        "tod@ s l’été",
        "y a-t-il un arc-en-ciel ? -Non.",
    ],
)
def test_prose_that_looks_like_more_is_kept(text):
    assert folded_prose(text) == folded_letters(text)


def test_no_repeat_takes_more_than_linear_time():
    """A pattern that went back over its run would take minutes on one of these."""
    pieces = [
        "a",
        "A.",
        "/a",
        "_",
        "<a ",
        "<pre ",
        "<!--",
        " `a\n",
        "[url=",
        "{{",
        "%(",
        ":a",
        "-a",
    ]
    started = time.process_time()
    for first, second in itertools.combinations(pieces, 2):
        folded_prose("=" + (first + second) * 2_000)
    for piece in pieces:
        folded_prose(f"= {piece}" + "a" * 100_000)
        folded_prose("= a" + piece * 30_000)
    assert time.process_time() - started < 30


def test_logits_are_scaled_by_the_size_of_the_tokens():
    plain = executor(SPEC).text_network
    scaled = executor(replace(SPEC, logit_scales=[(2, 0.5), (6, 1.5)])).text_network
    batch = plain.lay_out(["a", "ab cd!", "abcdefghij"])
    expected = plain.logits(batch) * [[0.5], [1], [1.5]]
    np.testing.assert_allclose(scaled.logits(batch), expected, rtol=1e-6)


@pytest.mark.parametrize("labels", [("und", "xx"), ("xx", "und")])
def test_und_is_unreliable_whatever_its_score(labels):
    judged, too_short = executor(SPEC, labels).classify(["some text", "?"])
    assert judged.unreliable == (labels[judged.scores.argmax()] == "und")
    assert (too_short.labels, too_short.unreliable) == (["und"], True)
