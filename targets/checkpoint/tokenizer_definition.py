"""Builds the tokenizer that transformers would, with any version of the tokenizers library."""

import json
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import tokenizers

from targets.checkpoint import files
from targets.checkpoint.files import Settings
from targets.checkpoint.tokenizer_settings import (
    BERT,
    ROBERTA,
    AddedToken,
    TokenizerClass,
    TokenizerSettings,
)
from targets.errors import IncompleteModel, InvalidModel

_EMPTY_MODELS: dict[str, dict[str, Any]] = {
    "WordPiece": {
        "vocab": {},
        "unk_token": "",
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
    },
    "BPE": {"vocab": {}, "merges": []},
    "Unigram": {"vocab": [["", 0.0]], "unk_id": 0},
}
_MARK_WORDS = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
# All that is left of it when it prepends nothing, which version 1 of the library does not take.
_SPLIT_AT_MARKS = {
    "type": "Split",
    "pattern": {"String": "▁"},
    "behavior": "MergedWithNext",
    "invert": False,
}
_BEFORE_THE_MODEL = ("normalizer", "piece_normalizer", "pre_tokenizer")


class Definition:
    def __init__(
        self, settings: TokenizerSettings, lower_case: bool, most_words: int | None
    ) -> None:
        """`lower_case` is sentence-transformers' own. No token is added past `most_words`."""
        self._settings = settings
        self.kind = settings.kind
        self.parts = self._read()
        self.special_tokens = settings.special_tokens(self.kind)
        if lower_case:
            steps = [tokenizers.normalizers.Lowercase(), *_steps_of(self.parts.normalizer)]
            self.parts.normalizer = tokenizers.normalizers.Sequence(steps)
        truncation = self.parts.truncation
        self.side: str = settings.side or _field(truncation, "direction") or "right"
        self.vocabulary, self.encode = compiled(self.parts, settings.splits_special_tokens)
        if missing := self._missing_tokens(most_words):
            self.parts.add_tokens([_added_token(token) for token in missing])
            self.vocabulary, self.encode = compiled(self.parts, settings.splits_special_tokens)

    def size(self) -> int:
        """Version 1 counts some added tokens twice, such as ModernBERT's runs of spaces."""
        size: int = self.vocabulary.get_vocab_size()
        while size and self.vocabulary.id_to_token(size - 1) is None:
            size -= 1
        return size

    def added_tokens(self) -> list[Any]:
        by_id = getattr(self.vocabulary, "added_tokens", None)  # Its name from version 1 on.
        return list(
            (self.vocabulary.get_added_tokens_decoder() if by_id is None else by_id).values()
        )

    def _read(self) -> Any:
        folder = self._settings.folder
        match files.tokenizer_files(files.names_in(folder)):
            case ["tokenizer.json"]:
                return self._rebuilt(tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")))
            case ["vocab.txt"]:
                ids = {piece: index for index, piece in enumerate(_lines(folder / "vocab.txt"))}
                return self._assembled("vocab.txt", "WordPiece", {"vocab": ids})
            case ["vocab.json", "merges.txt"]:
                lines = filter(None, _lines(folder / "merges.txt"))
                merges = [line.split(" ") for line in lines if not line.startswith("#version")]
                ids = files.read_json(folder / "vocab.json", dict)
                return self._assembled("vocab.json", "BPE", {"vocab": ids, "merges": merges})
        raise IncompleteModel(f"waiting for {files.A_TOKENIZER}")

    def _rebuilt(self, tokenizer: Any) -> Any:
        """Where the class and the file disagree on how to split words, the class wins."""
        if not self.kind or type(tokenizer.model).__name__ != self.kind.model:
            self.kind = None
            return tokenizer
        values = self._settings.values
        usual = _define(self.kind, values, {})
        if self.kind.model == "Unigram":  # SentencePiece's own table is all that it keeps.
            table = next(filter(_is_table, _steps_of(tokenizer.normalizer)), None)
            usual.normalizer = _tidying_spaces(table, values) if self.kind.keeps_spaces else table
        for part in filter(partial(hasattr, usual), _BEFORE_THE_MODEL):
            setattr(tokenizer, part, getattr(usual, part))
        return tokenizer

    def _assembled(self, name: str, model: str, fields: dict[str, Any]) -> Any:
        """What tokenizer.json would have held."""
        if not self.kind or self.kind.model != model:
            if named := self._settings.class_name:
                raise InvalidModel(
                    f"its {named} is supported only with a tokenizer.json. Add that file."
                )
            self.kind = BERT if model == BERT.model else ROBERTA
        special = self._settings.special_tokens(self.kind)
        needed = [special[f"{role}_token"]["content"] for role in ("cls", "sep")]
        if model == "WordPiece":
            fields["unk_token"] = special["unk_token"]["content"]
            needed.insert(0, fields["unk_token"])
        if missing := [token for token in needed if token not in fields["vocab"]]:
            raise InvalidModel(f"{name} lacks {', '.join(missing)}. Copy it again.")
        tokenizer = _define(self.kind, self._settings.values, fields)
        # Nearly always these are all, which saves compiling it twice.
        tokens = _by_content([*special.values(), *self._settings.defined_tokens()])
        tokenizer.add_tokens([_added_token(t) for c, t in tokens.items() if c in fields["vocab"]])
        return tokenizer

    def _missing_tokens(self, most_words: int | None) -> list[AddedToken]:
        """Those that only the settings add. A model with no row for one has never seen it."""
        present = {t.content: t for t in self.added_tokens()}
        defined = _by_content(self._settings.defined_tokens())
        special = _by_content(self.special_tokens.values())
        listed = {c: special.get(c, {"content": c}) for c in self._settings.listed_tokens()}
        missing = []
        size = self.size()
        for content, token in (defined | listed | special | defined).items():
            if content not in present:
                is_new = self.vocabulary.token_to_id(content) is None
                has_row = size < most_words if most_words else content in defined | listed
                if has_row or not is_new:
                    missing.append(token)
                    size += is_new
            elif content in defined and any(
                getattr(present[content], k) != token[k] for k in token
            ):
                missing.append(token)
        return missing


def compiled(parts: Any, splits_special_tokens: bool) -> tuple[Any, Callable[..., Any]]:
    """The vocabulary, and a function that neither cuts nor pads."""
    # Version 1 changed the interface, but transformers holds environments to the older one.
    if hasattr(parts, "compile"):
        tokenizers.set_max_threads(1)  # The target's threads are the model's.
        parts.padding = parts.truncation = None
        compiled = parts.compile()
        return compiled, partial(compiled.encode, encode_special_tokens=splits_special_tokens)
    parts.no_padding()
    parts.no_truncation()
    parts.encode_special_tokens = splits_special_tokens

    def encode(text: str | tuple[str, str], **options: bool) -> Any:
        return parts.encode(*([text] if isinstance(text, str) else text), **options)

    return parts, encode


def _define(kind: TokenizerClass, values: Settings, fields: Mapping[str, Any]) -> Any:
    """A tokenizer that splits words as the class does, under these settings."""
    model = kind.model
    parts: dict[str, Any]
    if model == "WordPiece":
        lowercase = values.flag("do_lower_case", True)
        normalizer = {
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": values.flag("tokenize_chinese_chars", True),
            "strip_accents": values.flag("strip_accents", lowercase),
            "lowercase": lowercase,
        }
        parts = {"normalizer": normalizer, "pre_tokenizer": {"type": "BertPreTokenizer"}}
    elif model == "BPE":
        spacing = {"add_prefix_space": values.flag("add_prefix_space", False), "trim_offsets": True}
        parts = {"pre_tokenizer": {"type": "ByteLevel", "use_regex": True, **spacing}}
    elif kind.keeps_spaces:
        values.refuse("split_by_punct")  # Version 1 of the library cannot do it.
        scheme = "always" if values.flag("add_prefix_space", True) else "first"
        parts = {"pre_tokenizer": _MARK_WORDS | {"prepend_scheme": scheme}}
    else:
        marks = _MARK_WORDS if values.flag("add_prefix_space", True) else _SPLIT_AT_MARKS
        steps = [{"type": "WhitespaceSplit"}, marks]
        parts = {"pre_tokenizer": {"type": "Sequence", "pretokenizers": steps}}
    parts["model"] = {"type": model, **_EMPTY_MODELS[model], **fields}
    return tokenizers.Tokenizer.from_str(json.dumps({"version": "1.0", **parts}))


def _tidying_spaces(table: Any, values: Settings) -> Any:
    """DeBERTa's normaliser, around SentencePiece's table if there is one."""
    kinds = tokenizers.normalizers
    strip_end = kinds.Strip(False, True)
    if table is None:
        steps = [kinds.Replace(tokenizers.Regex(r"\s{2,}|[\n\r\t]"), " "), kinds.NFC(), strip_end]
    else:
        steps = [table, strip_end, kinds.Replace(tokenizers.Regex(" {2,}"), " ")]
    return kinds.Sequence([kinds.Lowercase()] * values.flag("do_lower_case", False) + steps)


def _steps_of(normalizer: Any) -> list[Any]:
    if isinstance(normalizer, tokenizers.normalizers.Sequence):
        return list(normalizer)  # type: ignore[call-overload,no-any-return]
    return [] if normalizer is None else [normalizer]


def _is_table(normalizer: Any) -> bool:
    return isinstance(normalizer, tokenizers.normalizers.Precompiled)


def _field(record: Any, name: str) -> Any:
    return record.get(name) if isinstance(record, dict) else getattr(record, name, None)


def _by_content(tokens: Iterable[AddedToken]) -> dict[str, AddedToken]:
    return {token["content"]: token for token in tokens}


def _added_token(token: AddedToken) -> Any:
    flags = {"normalized": not token.get("special"), **token}
    return tokenizers.AddedToken(flags.pop("content"), **flags)


def _lines(path: Path) -> list[str]:
    """Not `splitlines`: some vocabularies have U+2028 as a word."""
    lines = path.read_text("utf-8-sig").rstrip(" \t\n").split("\n")
    return [line.rstrip(" \t") for line in lines]
