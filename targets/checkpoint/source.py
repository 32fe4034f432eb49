"""A Hugging Face folder, read and checked, but not yet running."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from targets.checkpoint import layout
from targets.checkpoint.architecture import Architecture, class_names, most_tokens
from targets.checkpoint.head import Head
from targets.checkpoint.sentence import Pooling, SentenceSetup, wait_for_modules
from targets.checkpoint.tokenizer import Tokenizer
from targets.checkpoint.weights import Weights
from targets.errors import InvalidModel

_ENCODER_CLASSES = ("Model", "ForMaskedLM", "ForPreTraining")
# Tables are often padded, but a cut vocab.txt would turn words into [UNK] without any error.
_MOST_SPARE_WORDS = 2048


@dataclass(frozen=True)
class Checkpoint:
    architecture: Architecture
    weights: Weights
    tokenizer: Tokenizer
    sentence: SentenceSetup
    finish: Head | Pooling
    """What turns the network's output for a text into its answer."""

    @classmethod
    def read(cls, main_file: Path, labels: Sequence[str] | None = None) -> "Checkpoint":
        """Raises InvalidModel or IncompleteModel."""
        folder = main_file.parent
        if layout.first_match([main_file.name], layout.UNREAD):
            raise InvalidModel(layout.why_unread(main_file.name))
        layout.refuse_unfit(main_file)
        weights = Weights(main_file)
        config = layout.read_json(folder / layout.CONFIG)
        architecture = Architecture.read(config)
        names = architecture.names
        if f"{names.layer}.{architecture.layers}.{names.query}.weight" in weights:
            raise InvalidModel(
                f"it has more than the {architecture.layers} layers that config.json gives. "
                "Copy the config that belongs to these weights."
            )
        sentence = SentenceSetup.read(folder)

        finish: Head | Pooling = sentence.pooling or Pooling()
        classifier = f"{names.classifier}.bias"
        if not sentence.pooling and _is_classifier(class_names(config), classifier in weights):
            finish = Head.read(config, sentence.settings, weights.length(classifier), labels)
        elif not sentence.pooling:
            wait_for_modules(folder)

        tokenizer = Tokenizer(folder, most_tokens(config), sentence.length)
        if tokenizer.size > architecture.words:
            raise InvalidModel(
                f"its tokenizer has {tokenizer.size:,} tokens, but the model has embeddings for "
                f"{architecture.words:,}. Copy the tokenizer that it was trained with."
            )
        is_plain_list = layout.tokenizer_files(layout.names_in(folder)) == ("vocab.txt",)
        if is_plain_list and tokenizer.size < architecture.words - _MOST_SPARE_WORDS:
            raise InvalidModel(
                f"its tokenizer has only {tokenizer.size:,} tokens, for {architecture.words:,} "
                "embeddings. It is cut short or another model's. Copy it again."
            )
        return cls(architecture, weights, tokenizer, sentence, finish)

    @property
    def classes(self) -> int | None:
        return len(self.finish.labels) if isinstance(self.finish, Head) else None

    @property
    def needs_only_first_token(self) -> bool:
        return isinstance(self.finish, Head) or self.finish.modes == ("cls",)

    def describe(self) -> dict[str, object]:
        model, finish = self.architecture, self.finish
        description: dict[str, object] = {
            "kind": "Hugging Face checkpoint",
            "architecture": model.kind,
            "layers": model.layers,
            "width": model.width,
            "parameters": self.weights.count,
            "stored_as": sorted({stored.dtype for stored in self.weights.tensors.values()}),
            "vocabulary": self.tokenizer.size,
            "most_tokens": self.tokenizer.length,
        }
        if isinstance(finish, Head):
            return description | {"labels": list(finish.labels), "scores": finish.activation}
        return description | {"pooling": list(finish.modes)}


def _is_classifier(classes: Sequence[str], has_classifier: bool) -> bool:
    if not classes:
        return has_classifier
    if classes[0].endswith("ForSequenceClassification"):
        return True
    if classes[0].endswith(_ENCODER_CLASSES) and not classes[0].endswith("LMHeadModel"):
        return False
    raise InvalidModel(
        f"its architecture is {classes[0]}. Use a sequence classifier, a cross-encoder or an "
        "embedding model, or export this one to ONNX and call Run."
    )
