"""Makes model files. Each function imports its own format, so that a command loads only that."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from targets.errors import InvalidModel

if TYPE_CHECKING:
    from targets.memory_image.learning import Learned
    from targets.trained.head import Head
    from targets.trained.learning import Embed
    from targets.trained.learning import Learned as LearnedHead


def train(
    examples: Sequence[tuple[str, str]],
    seed: int,
    show_progress: Callable[[float], None],
    *,
    several_labels: bool = False,
) -> "Learned":
    """A memory image, from texts and their labels. Raises InvalidInput."""
    from targets.memory_image.learning import learn

    return learn(examples, seed, show_progress, several_labels=several_labels)


def train_head(
    examples: Sequence[tuple[str, Sequence[str]]], embed: "Embed", seed: int, *, independent: bool
) -> "LearnedHead":
    """A head for an embedder, from texts and the labels of each. Raises InvalidInput."""
    from targets.trained.learning import learn

    return learn(examples, embed, seed, independent=independent)


def pack_head(head: "Head", embedder: Path, max_tokens: int | None, output: BinaryIO) -> None:
    """As one archive with the files of the embedder's folder, whose card gave `max_tokens`."""
    from targets.families import identify
    from targets.trained.packing import pack

    pack(head, embedder, identify(embedder)[0], max_tokens, output)


def checkpoint_weights(path: Path) -> Path:
    """The main file of the checkpoint that a folder or a file is. Raises InvalidModel."""
    from targets.checkpoint import files, layout
    from targets.families import identify

    if own := layout.first_match(files.names_in(path), layout.SAFETENSORS):
        return path / own  # Even where an ONNX export would serve in its place.
    weights = identify(path)[0] if path.is_dir() else path
    if not layout.first_match([weights.name], layout.SAFETENSORS + layout.UNREAD):
        raise InvalidModel("only a checkpoint in safetensors can be exported. Give its folder.")
    return weights


def export_checkpoint(
    weights: Path,
    labels: Sequence[str] | None,
    max_tokens: int | None,
    own_length: int | None = None,
) -> bytes:
    """As one TFLite text classifier. Raises InvalidModel."""
    from targets.checkpoint.export import export_classifier

    return export_classifier(weights, labels, max_tokens, own_length)


def pack_graph(
    graph: bytes,
    vocabulary: Sequence[str],
    labels: Sequence[str],
    input_names: Sequence[str] | None,
    **metadata: str,
) -> bytes:
    """A bare BERT graph as a TFLite text classifier. Raises InvalidModel and InvalidInput."""
    from targets.tflite.edit.packing import pack_bert_classifier
    from targets.tflite.writer.source import SourceModel

    SourceModel.parse(graph)  # Packing trusts its graph to be whole.
    return pack_bert_classifier(
        graph, vocabulary=vocabulary, labels=labels, input_names=input_names, **metadata
    )


def sample_graph() -> bytes:
    """A tiny TFLite graph that any delegate can run."""
    from targets.tflite.edit import builder

    return builder.sample_graph()
