"""A checkpoint's own tokenizer, set up as transformers would set it up."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import tokenizers

from targets.checkpoint import files
from targets.checkpoint.files import Settings
from targets.errors import IncompleteModel, InvalidModel

Text = str | tuple[str, str]

_SEGMENTS = "token_type_ids"
_ROLES = ("unk_token", "cls_token", "sep_token", "pad_token", "mask_token")
_BERT_TOKENS = dict(zip(_ROLES, ("[UNK]", "[CLS]", "[SEP]", "[PAD]", "[MASK]"), strict=True))
_ROBERTA_TOKENS = dict(zip(_ROLES, ("<unk>", "<s>", "</s>", "<pad>", "<mask>"), strict=True))
_NORMALIZER_FIELDS = {
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
}
_TOKEN_FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")


@dataclass(frozen=True, slots=True)
class Tokens:
    ids: list[int]
    segments: list[int]
    truncated: bool = False


class Tokenizer:
    def __init__(self, folder: Path, most_tokens: int, chosen_length: float = 0) -> None:
        """`most_tokens` is the encoder's limit. `chosen_length` replaces the tokenizer's own."""
        special = Settings.optional(folder / "special_tokens_map.json")
        own = Settings.optional(folder / "tokenizer_config.json")
        settings = Settings(special | own)
        names = own.texts("model_input_names", special.texts("model_input_names", [_SEGMENTS]))
        self._has_segments = _SEGMENTS in names
        own_length = settings.get("model_max_length") or settings.get("max_len") or most_tokens
        side = "left" if settings.get("truncation_side") == "left" else "right"
        try:
            self.length = int(min(chosen_length or own_length, most_tokens))
            self.definition = _define(folder, settings)
            # Version 1 changed the interface, but transformers holds environments to the older one.
            kind = _Current if hasattr(self.definition, "compile") else _BeforeVersion1
            self._encoder = kind(self.definition, self.length, side)
        except (InvalidModel, OSError, MemoryError):
            raise
        except Exception as error:  # The library's errors have no class of their own.
            raise InvalidModel(f"its tokenizer cannot be read ({error}). Copy it again.") from None
        self.size: int = self._encoder.vocabulary.get_vocab_size()

    def pieces(self) -> list[str | None]:
        """The vocabulary, by id."""
        return [self._encoder.vocabulary.id_to_token(index) for index in range(self.size)]

    def encode(self, text: Text) -> Tokens:
        """Cut to the length. A pair loses tokens from its longer text first."""
        tokens = self._encoder.encode(text)
        return tokens if self._has_segments else replace(tokens, segments=[0] * len(tokens.ids))


class _Current:
    def __init__(self, definition: Any, length: int, side: Any) -> None:
        tokenizers.set_max_threads(1)  # The target's threads are the model's.
        self.vocabulary = self._compiled = definition.compile()
        self._cut = tokenizers.Truncation(length, direction=side)
        # Room for one token more is the only way to learn whether any was left out.
        self._cut_later = tokenizers.Truncation(length + 1, direction=side)

    def encode(self, text: Text) -> Tokens:
        encoding = self._compiled.encode(text, padding=None, truncation=self._cut_later)
        if truncated := len(encoding) > self._cut.max_length:
            encoding = self._compiled.encode(text, padding=None, truncation=self._cut)
        return Tokens(encoding.ids, encoding.type_ids, truncated)


class _BeforeVersion1:
    """Its own truncation pairs every leftover piece of a query with every one of the text."""

    def __init__(self, definition: Any, length: int, side: Any) -> None:
        definition.no_padding()
        definition.no_truncation()
        self.vocabulary = self._tokenizer = definition
        self._length, self._side = length, side

    def encode(self, text: Text) -> Tokens:
        texts = [text] if isinstance(text, str) else text
        parts = [self._tokenizer.encode(each, add_special_tokens=False) for each in texts]
        room = self._length - self._tokenizer.num_special_tokens_to_add(len(parts) == 2)
        truncated = sum(map(len, parts)) > room
        for index, part in enumerate(sorted(parts, key=len)):
            share = room // (len(parts) - index)
            for length in (share + 1, share):  # The second cut drops the first one's leftovers.
                part.truncate(length, direction=self._side)
            room -= len(part)
        encoding = self._tokenizer.post_process(*parts)
        return Tokens(encoding.ids, encoding.type_ids, truncated)


def _define(folder: Path, settings: Settings) -> tokenizers.Tokenizer:
    match files.tokenizer_files(files.names_in(folder)):
        case ["tokenizer.json"]:
            tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        case ["vocab.txt"]:
            _refuse_other_splitters(settings)
            tokenizer = _assemble(folder, settings, _BERT_TOKENS, _word_pieces(folder, settings))
        case ["vocab.json", "merges.txt"]:
            tokenizer = _assemble(folder, settings, _ROBERTA_TOKENS, _byte_pairs(folder, settings))
        case _:
            raise IncompleteModel(
                "waiting for tokenizer.json or vocab.txt. If the model has neither, load its "
                "tokenizer with transformers and call `save_pretrained`."
            )
    if isinstance(normalizer := tokenizer.normalizer, tokenizers.normalizers.BertNormalizer):
        for key in _NORMALIZER_FIELDS.keys() & settings.keys():
            setattr(normalizer, _NORMALIZER_FIELDS[key], settings[key])
    return tokenizer


def _refuse_other_splitters(settings: Settings) -> None:
    """Japanese BERTs, PhoBERT and others have a vocab.txt too, but split words by other means."""
    name = str(settings.get("tokenizer_class") or "BertTokenizer").removesuffix("Fast")
    if name not in ("BertTokenizer", "DistilBertTokenizer", "ElectraTokenizer"):
        raise InvalidModel(f"its {name} is supported only with a tokenizer.json. Add that file.")


def _word_pieces(folder: Path, settings: Settings) -> dict[str, Any]:
    special = _special_tokens(settings, _BERT_TOKENS)
    ids = {piece: index for index, piece in enumerate(_lines(folder / "vocab.txt"))}
    if missing := [special[role] for role in _ROLES[:3] if special[role] not in ids]:
        raise InvalidModel(f"vocab.txt lacks {', '.join(missing)}. Copy it again.")
    ends = {end: [special[f"{end}_token"], ids[special[f"{end}_token"]]] for end in ("cls", "sep")}
    return {
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": True,
            "strip_accents": None,
            "lowercase": True,
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", **ends},
        "model": {
            "type": "WordPiece",
            "vocab": ids,
            "unk_token": special["unk_token"],
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
        },
    }


def _byte_pairs(folder: Path, settings: Settings) -> dict[str, Any]:
    special = _special_tokens(settings, _ROBERTA_TOKENS)
    ids = files.read_json(folder / "vocab.json", dict)
    ends = {end: [special[f"{end}_token"], ids[special[f"{end}_token"]]] for end in ("cls", "sep")}
    spacing = {"add_prefix_space": bool(settings.get("add_prefix_space")), "trim_offsets": True}
    lines = _lines(folder / "merges.txt")
    merges = [line.split(" ") for line in lines if line and not line.startswith("#version")]
    return {
        "pre_tokenizer": {"type": "ByteLevel", "use_regex": True, **spacing},
        "post_processor": {"type": "RobertaProcessing", **ends, **spacing},
        "model": {"type": "BPE", "vocab": ids, "merges": merges},
    }


def _assemble(
    folder: Path, settings: Settings, usual_tokens: Mapping[str, str], parts: Mapping[str, Any]
) -> tokenizers.Tokenizer:
    """What tokenizer.json would have held."""
    tokenizer = tokenizers.Tokenizer.from_str(json.dumps({"version": "1.0", **parts}))
    special = _special_tokens(settings, usual_tokens).values()
    tokenizer.add_special_tokens([token for token in special if token in parts["model"]["vocab"]])
    listed = Settings.optional(folder / "added_tokens.json")
    added: dict[int, Any] = {int(index): {"content": content} for content, index in listed.items()}
    added |= {int(index): each for index, each in settings.get("added_tokens_decoder", {}).items()}
    for _, token in sorted(added.items()):
        flags = {flag: token[flag] for flag in _TOKEN_FLAGS if flag in token}
        tokenizer.add_tokens([tokenizers.AddedToken(token["content"], **flags)])
    return tokenizer


def _special_tokens(settings: Settings, usual: Mapping[str, str]) -> dict[str, str]:
    tokens = {role: settings.get(role) or token for role, token in usual.items()}
    return {role: t["content"] if isinstance(t, dict) else t for role, t in tokens.items()}


def _lines(path: Path) -> list[str]:
    """Not `splitlines`: some vocabularies have U+2028 as a word."""
    lines = path.read_text("utf-8-sig").rstrip(" \t\n").split("\n")
    return [line.rstrip(" \t") for line in lines]
