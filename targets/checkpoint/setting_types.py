"""What each setting that we read from a checkpoint's JSON files must be. People edit them."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from targets.errors import InvalidModel


class _Type(NamedTuple):
    wording: str
    admits: Callable[[Any], bool]


def _is_number(value: object) -> bool:
    return type(value) in (int, float)


def _are_texts(values: Any) -> bool:
    return all(isinstance(value, str) for value in values)


_TEXT = _Type("a string", lambda value: isinstance(value, str))
_OBJECT = _Type("an object", lambda value: isinstance(value, dict))
_TEXTS = _Type("a list of strings", lambda value: isinstance(value, list) and _are_texts(value))
_WHOLE = _Type("a whole number", lambda value: type(value) is int and abs(value) < 1 << 31)
_POSITIVE = _Type("a positive whole number", lambda value: _WHOLE.admits(value) and value > 0)

_BY_FILE: dict[str, dict[str, _Type]] = {
    # The encoder's, and those of the Pooling and Dense modules.
    "config.json": {
        "architectures": _TEXTS,
        "auto_map": _OBJECT,
        "id2label": _OBJECT,
        "layer_norm_eps": _Type(
            "a small positive number", lambda value: _is_number(value) and 0 <= value < 1
        ),
        "model_type": _TEXT,
        "pad_token_id": _WHOLE,
        "pooling_mode": _Type(
            "a string or a list of them", lambda value: _TEXT.admits(value) or _TEXTS.admits(value)
        ),
        "sentence_transformers": _OBJECT,
    },
    "config_sentence_transformers.json": {
        "default_prompt_name": _TEXT,
        "prompts": _Type(
            "an object of strings",
            lambda value: _OBJECT.admits(value) and _are_texts(filter(None, value.values())),
        ),
    },
    "sentence_bert_config.json": {
        # 0 and 1e30 both stand for no limit of its own.
        "max_seq_length": _Type("a length", lambda value: _is_number(value) and value >= 0)
    },
    "special_tokens_map.json": {"model_input_names": _TEXTS},
    "tokenizer_config.json": {"model_input_names": _TEXTS},
}


def checked(file_name: str, settings: dict[str, Any]) -> dict[str, Any]:
    """The settings, less those of ours that are null, so that their defaults apply."""
    for key, expected in _BY_FILE.get(file_name, {}).items():
        if settings.get(key) is None:
            settings.pop(key, None)
        else:
            _require(file_name, key, settings[key], expected)
    return settings


def positive_number(config: Mapping[str, Any], key: str, default: int | None = None) -> int:
    """One of config.json's sizes. Which of them it needs depends on the model."""
    value: int = config.get(key, default)
    _require("config.json", key, value, _POSITIVE)
    return value


def _require(file_name: str, key: str, value: object, expected: _Type) -> None:
    if not expected.admits(value):
        found = "missing" if value is None else repr(value)[:80]
        raise InvalidModel(f"{file_name}'s {key} is {found}, not {expected.wording}. Correct it.")
