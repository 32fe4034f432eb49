"""Memory images: the container and its messages, and the TaskSpec's little language."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from targets.errors import InvalidModel
from targets.executor import LoadOptions
from targets.memory_image.executor import describe_model, executor_for
from targets.memory_image.features import NGRAMS, PAGES, SCRIPTS, FeatureFunction
from targets.memory_image.model_file import ONLY_NETWORK, ImageModel, data_store_image, read_model
from targets.memory_image.text_spec import FEATURES, TextSpec
from targets.memory_image.tokens import TOKENISERS, folded_prose
from tools.fuzz.harness import Harness, reference_files, require_plain
from tools.tiny_images import make_network, network_image, smartselection_images

_NETWORK = make_network([(3, 1), (12, 1), (2, 2)], [1, 1, 1], [2, 2])
_SPEC = TextSpec(
    functions=[
        FeatureFunction(NGRAMS, 3, 2),
        FeatureFunction(SCRIPTS, 12),
        FeatureFunction(PAGES, 2),
    ],
    logit_scales=[(4, 0.5), (40, 2)],
)
_TEXTS = ["Long enough to be judged, with ελληνικά and 漢字.", "?"]


def _serve(model: ImageModel) -> None:
    require_plain(describe_model(model))
    executor = executor_for(model, LoadOptions())
    executor.run(executor.probe_inputs())
    if classify := executor.capabilities.get("classify"):
        classify(_TEXTS)


def _images(folder: Path) -> Iterator[bytes]:
    parameters = _SPEC.parameters(_NETWORK)
    yield network_image(_NETWORK, parameters)
    yield data_store_image(_NETWORK, parameters, ["a", "b"])
    yield network_image(make_network([(2, 1)], [2], [1, 2, 2], dense=1, quantise=False))
    selection = make_network([(2, 1)], [3], [2, 2], dense=1)
    yield smartselection_images(selection, replace(selection))
    yield from reference_files("memory-image/*.langid.model", "memory-image/testdata.*")


def _check_task_spec(data: bytes, folder: Path) -> None:
    """Lines of `name: value`. In an image, every longer value would need its lengths mended."""
    lines = (line.partition(": ") for line in data.decode(errors="replace").split("\n"))
    _serve(
        ImageModel({ONLY_NETWORK: _NETWORK}, {FEATURES: ""} | {key: text for key, _, text in lines})
    )


def _task_specs(folder: Path) -> Iterator[bytes]:
    for tokeniser in TOKENISERS:
        parameters = replace(_SPEC, tokeniser=tokeniser).parameters(_NETWORK)
        yield "\n".join(map(": ".join, parameters.items())).encode()


def _check_prose(data: bytes, folder: Path) -> None:
    for token in folded_prose(data.decode(errors="replace")):
        # Anything else in ASCII could pass for the ends of a token, or for padding.
        assert all(letter.isalpha() or not letter.isascii() for letter in token.decode())


def _web_texts(folder: Path) -> Iterator[bytes]:
    yield "<p>Caf&eacute; &#233; à <!-- x --><a href='https://a.b/c'>ça</a></p><script>".encode()
    yield "@me #tag me@example.org www.example.org/é [url=a]b[/url] :smile: %(name)s".encode()
    yield b"```js\nif (aB_c[0] == x.yz) { --n; }``` `f()` {{ a }} {% b %} ~/a/b/c $d"


IMAGE = Harness(
    check=lambda data, folder: _serve(read_model(data)), refusals=(InvalidModel,), seeds=_images
)
TASK_SPEC = Harness(check=_check_task_spec, refusals=(InvalidModel,), seeds=_task_specs)
PROSE = Harness(check=_check_prose, refusals=(), seeds=_web_texts)
