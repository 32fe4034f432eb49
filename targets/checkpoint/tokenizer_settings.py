"""What transformers would make of a folder's tokenizer settings. It needs no tokenizers library."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from targets.checkpoint.files import ADDED_TOKENS, SPECIAL_TOKENS, TOKENIZER_SETTINGS, Settings
from targets.errors import InvalidModel

AddedToken = dict[str, Any]
"""Its `content`, and any of the flags that tokenizer.json gives it."""

_FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")
_SEGMENTS = "token_type_ids"


@dataclass(frozen=True)
class TokenizerClass:
    """One that transformers builds from the settings, taking only the vocabulary from the files."""

    model: str
    """As the tokenizers library calls it."""
    tokens: Mapping[str, str]
    """By role, where the settings name no other."""
    first: str = "cls_token A sep_token"
    second: str = "sep_token B sep_token"
    """What follows in a pair."""
    second_segment: int = 0
    sends_segments: bool = False
    keeps_spaces: bool = False
    """Whether a Unigram model sees them, as DeBERTa's does, and not only the words between."""
    trims_spaces: bool = False
    """Whether a span leaves out the spaces that an added token has taken in."""


def _tokens(**by_role: str) -> dict[str, str]:
    return {f"{role}_token": token for role, token in by_role.items()}


_BERT_TOKENS = _tokens(unk="[UNK]", sep="[SEP]", pad="[PAD]", cls="[CLS]", mask="[MASK]")
_ROBERTA_TOKENS = _tokens(
    bos="<s>", eos="</s>", unk="<unk>", sep="</s>", pad="<pad>", cls="<s>", mask="<mask>"
)
BERT = TokenizerClass(
    "WordPiece", _BERT_TOKENS, second="B sep_token", second_segment=1, sends_segments=True
)
ROBERTA = TokenizerClass("BPE", _ROBERTA_TOKENS)
_XLM_ROBERTA = TokenizerClass(
    "Unigram", _ROBERTA_TOKENS, "bos_token A eos_token", "eos_token B eos_token"
)
_CLASSES = {
    **dict.fromkeys(("Bert", "ConvBert", "Electra", "MobileBert", "SqueezeBert"), BERT),
    **dict.fromkeys(("DPRContextEncoder", "DPRQuestionEncoder", "LayoutLM", "Lxmert"), BERT),
    **dict.fromkeys(("Roberta", "Bart", "Longformer"), ROBERTA),
    "DistilBert": replace(BERT, sends_segments=False),
    "MPNet": TokenizerClass("WordPiece", _ROBERTA_TOKENS | _tokens(unk="[UNK]"), trims_spaces=True),
    **dict.fromkeys(("XLMRoberta", "Camembert"), _XLM_ROBERTA),
    "DebertaV2": replace(BERT, model="Unigram", keeps_spaces=True),
}
"""By name, without `Tokenizer`. Any other class runs its tokenizer.json as it stands."""
_BY_MODEL_TYPE = {
    **dict.fromkeys(("bert", "distilbert", "electra", "nomic_bert"), "Bert"),
    "camembert": "Camembert",
    "deberta-v2": "DebertaV2",
    "mpnet": "MPNet",
    "roberta": "Roberta",
    "xlm-roberta": "XLMRoberta",
}
_OTHERS_WITH_SEGMENTS = ("Deberta", "FNet")
# These split words in Python, and never read a tokenizer.json that lies beside them.
_IN_PYTHON = ("BertJapanese", "Bertweet", "Flaubert", "Phobert", "RoCBert", "XLM")


class TokenizerSettings:
    def __init__(self, folder: Path, config: Settings, overrides: Mapping[str, Any]) -> None:
        """`overrides` are sentence-transformers' own. Raises InvalidModel."""
        self.folder = folder
        self.values = values = Settings.optional(folder / TOKENIZER_SETTINGS)
        self._numbered: dict[str, Any] = {}
        if "added_tokens_decoder" not in values:  # It took the place of these two files.
            values |= Settings.optional(folder / SPECIAL_TOKENS)
            self._numbered = Settings.optional(folder / ADDED_TOKENS)
        self.class_name = values.text("tokenizer_class") or config.text("tokenizer_class")
        if config.text("model_type") == "modernbert":  # transformers heeds no class that it names.
            self.class_name = "TokenizersBackend"
        values |= overrides

        name = self.class_name.removesuffix("Fast").removesuffix("Tokenizer")
        self.kind = _CLASSES.get(name or _BY_MODEL_TYPE.get(config.text("model_type"), ""))
        if name in _IN_PYTHON:
            raise InvalidModel(
                f"its tokenizer_class, {self.class_name}, splits words by code that is never run "
                "here. Use another model."
            )
        values.refuse("fast_tokenizer_files")
        if not self.kind and "Tokenizer" in str(values.get("auto_map")):
            raise values.unsupported("auto_map")

        usual = self.kind.sends_segments if self.kind else not name or name in _OTHERS_WITH_SEGMENTS
        self.sends_segments = _SEGMENTS in values.texts("model_input_names", [_SEGMENTS] * usual)
        self.splits_special_tokens = values.flag("split_special_tokens", False)
        self.side = values.choice("truncation_side", "", "left", "right")
        # 0 and 1e30 both stand for no limit of its own.
        self.length = values.number("model_max_length", 0) or values.number("max_len", 0)

    def special_tokens(self, kind: TokenizerClass | None) -> dict[str, AddedToken]:
        """By role. Those that have none go by their content."""
        named: dict[str, Any] = dict(kind.tokens if kind else {})
        for key, value in self.values.items():
            if key.endswith("_token") and isinstance(value, str | dict):
                named[key] = value
        for key in ("additional_special_tokens", "extra_special_tokens"):
            extra = self.values.get(key) or {}
            named |= extra if isinstance(extra, dict) else {_added(t)["content"]: t for t in extra}
        return {role: _added(token) | {"special": True} for role, token in named.items()}

    def defined_tokens(self) -> list[AddedToken]:
        """In the order of their ids. Their flags replace those of tokenizer.json."""
        tokens = self.values.mapping("added_tokens_decoder")
        return [_added(tokens[index]) for index in sorted(tokens, key=int)]

    def listed_tokens(self) -> list[str]:
        """The same as older versions saved it, with no flags."""
        return sorted(self._numbered, key=lambda content: int(self._numbered[content]))


def _added(token: Any) -> AddedToken:
    if isinstance(token, str):
        return {"content": token}
    return {key: token[key] for key in ("content", *_FLAGS) if key in token}
