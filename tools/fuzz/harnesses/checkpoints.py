"""The JSON files of a Hugging Face folder, beside sound weights, and texts for its tokenizer."""

import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from targets import families
from targets.checkpoint.encoder import Checkpoint
from targets.checkpoint.offsets import Offsets, read_offsets
from targets.checkpoint.tokenizer import Tokenizer
from targets.errors import InvalidModel
from tools.checkpoint_settings import SETTINGS as WITH_SETTINGS
from tools.fuzz.harness import Harness, require_plain, write_files
from tools.record_pipelines import ENTAILMENT_MODELS, ENTITY_MODELS, ENTITY_TEXTS
from tools.tiny_checkpoints import VARIANTS, write_checkpoint

_RICHEST = (
    *("pooled_cross_encoder", "layers_of_every_kind", "common_max_length_wins", "tokenizer_args"),
    *("tokens_that_only_the_settings_add", "special_tokens_map_wins", "mean_without_prompt"),
)
_VARIANTS = VARIANTS | {name: WITH_SETTINGS[name] for name in _RICHEST}
_VARIANTS |= {"tagger": ENTITY_MODELS["byte_pairs_untrimmed"], "nli": ENTAILMENT_MODELS["bert_nli"]}
_VOCABULARIES = ("tokenizer.json", "vocab.json")  # The tokenizers library reads those.
_SELDOM_SET: dict[str, object] = {
    "auto_map": {},
    "is_decoder": False,
    "position_embedding_type": "absolute",
    "sentence_transformers": {},
}


@cache
def _files(variant: str) -> dict[str, bytes]:
    with TemporaryDirectory() as scratch:
        folder = write_checkpoint(Path(scratch), _VARIANTS[variant])
        paths = filter(Path.is_file, folder.rglob("*"))
        return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def _check(data: bytes, folder: Path) -> None:
    """The input is a variant's name, and the documents that replace its files."""
    match json.loads(data):
        case [str(variant), dict(documents)] if variant in _VARIANTS:
            files = _files(variant)
            changed = {
                n: json.dumps(documents[n]).encode() for n in files.keys() & documents.keys()
            }
            write_files(folder, files | changed)
            checkpoint = Checkpoint(families.identify(folder)[0])
            require_plain(checkpoint.describe())
            checkpoint.setup.tokenizer.encode(checkpoint.setup.prompt + "text")


def _settings(folder: Path) -> Iterator[bytes]:
    for variant in _VARIANTS:
        documents = {
            name: json.loads(content)
            for name, content in _files(variant).items()
            if name.endswith(".json") and name not in _VOCABULARIES
        }
        documents["config.json"] |= _SELDOM_SET
        documents["tokenizer_config.json"] |= {"model_input_names": ["input_ids"]}
        yield json.dumps([variant, documents]).encode()


@cache
def _taggers() -> list[tuple[Tokenizer, Offsets]]:
    taggers = []
    for variant in ENTITY_MODELS.values():
        with TemporaryDirectory() as scratch:
            setup = Checkpoint(write_checkpoint(Path(scratch), variant) / "model.safetensors").setup
            taggers.append(
                (setup.tokenizer, read_offsets(setup.tokenizer, setup.tokenizer_settings))
            )
    return taggers


def _check_offsets(data: bytes, folder: Path) -> None:
    text = data.decode()
    for tokenizer, offsets in _taggers():
        tokens, own = tokenizer.encode_start(text)
        spans = offsets.spans(text, tokens.ids[own])
        if not all(0 <= start <= end <= len(text) for start, end in spans):
            raise AssertionError("a token lies outside its text")


OFFSETS = Harness(
    check=_check_offsets,
    refusals=(UnicodeDecodeError,),
    seeds=lambda folder: map(str.encode, ENTITY_TEXTS),
)
SETTINGS = Harness(check=_check, refusals=(InvalidModel,), seeds=_settings, is_json=True)
