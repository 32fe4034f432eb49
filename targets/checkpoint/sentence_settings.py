"""sentence-transformers' settings for a whole model, and for its Transformer module.

A key that is not known here is refused if that library would fail on it. If the library would pass
over it, so that the answers are the same, status names it.
"""

import re
from pathlib import Path
from typing import Any

from targets.checkpoint import files
from targets.checkpoint.files import ENCODER_SETTINGS, SENTENCE_SETTINGS, Settings
from targets.errors import InvalidModel

CROSS_ENCODER = "CrossEncoder"

_MODEL_KEYS = (
    *("model_type", "prompts", "default_prompt_name", "truncate_dim", "activation_fn"),
    # These change no answer.
    *("__version__", "requirements", "similarity_fn_name", "keep_in_fp32_modules"),
)
_ALWAYS_PROMPTS = ("query", "document")

_ENCODER_KEYS = (
    *("max_seq_length", "do_lower_case", "processing_kwargs"),
    *("transformer_task", "modality_config", "module_output_name"),
    *("model_args", "model_kwargs", "config_args", "config_kwargs"),
    *("tokenizer_args", "processor_kwargs", "tokenizer_name_or_path"),
    # These change only the speed, or apply only to calls that say whether a text is a query.
    *("backend", "unpad_inputs", "query_length", "document_length", "query_expansion"),
)
_HOW_TO_LOAD = (
    *("trust_remote_code", "use_safetensors", "low_cpu_mem_usage", "device_map", "use_cache"),
    *("dtype", "torch_dtype", "attn_implementation", "add_pooling_layer"),
)
# By task: the encoder's output, and the name under which it is passed on.
_TASKS = {
    "feature-extraction": ("last_hidden_state", "token_embeddings"),
    "sequence-classification": ("logits", "scores"),
}
_OTHER_MEDIA = ("audio", "image", "video", "chat_template")
_CALL_KEYS = (
    *("max_length", "split_special_tokens", "return_token_type_ids", "return_tensors"),
    *("padding", "padding_side", "pad_to_multiple_of"),
)
_USUAL_CALL = {
    "truncation": (True, "longest_first"),
    "add_special_tokens": (True,),
    "return_attention_mask": (True,),
}


class ModelSettings:
    """config_sentence_transformers.json."""

    def __init__(self, root: Path) -> None:
        self.values = values = Settings.optional(root / SENTENCE_SETTINGS)
        self.model_type = values.choice("model_type", "", "SentenceTransformer", CROSS_ENCODER)
        prompts = values.checked("prompts", Settings(), "an object of strings", _are_prompts)
        self.prompts: dict[str, str] = {name: text or "" for name, text in prompts.items()}
        name = values.text("default_prompt_name")
        if name and name not in (*self.prompts, *_ALWAYS_PROMPTS):
            raise InvalidModel(
                f"{SENTENCE_SETTINGS}'s default_prompt_name is {name[:80]!r}, not one of its "
                "prompts. Correct it."
            )
        self.prompt: str = self.prompts.get(name, "")
        self.dimensions = values.optional_size("truncate_dim")
        self.notes = values.notes_on_all_but(*_MODEL_KEYS)


class EncoderSettings:
    """sentence_bert_config.json, or the same under an older name."""

    def __init__(self, folder: Path) -> None:
        found = [Settings.read(folder / n) for n in ENCODER_SETTINGS if files.exists(folder / n)]
        self.file_name = found[0].file_name if found else None
        self.values = values = next(filter(None, found), Settings())
        values.refuse_all_but(*_ENCODER_KEYS)
        values.refuse("tokenizer_name_or_path")
        for key in ("model_args", "model_kwargs", "config_args", "config_kwargs"):
            values.section(key).refuse_all_but(*_HOW_TO_LOAD)
        self.task = values.choice("transformer_task", "", *_TASKS)
        self._refuse_other_outputs()
        self.lower_case = values.flag("do_lower_case", False)

        processing = values.section("processing_kwargs")
        self.notes = processing.notes_on_all_but("text", "common", *_OTHER_MEDIA)
        self.call = call = processing.section("text")
        call |= processing.section("common")
        call.refuse_all_but(*_CALL_KEYS, *_USUAL_CALL)
        for key, usual in _USUAL_CALL.items():
            if key in call and call[key] not in usual:
                raise call.unsupported(key)

    def tokenizer_overrides(self) -> dict[str, Any]:
        """As settings of tokenizer_config.json, in which later ones win."""
        values, call = self.values, self.call
        overrides: dict[str, Any] = {}
        if length := values.number("max_seq_length", 0):
            overrides["model_max_length"] = length
        overrides |= values.mapping("tokenizer_args") or values.mapping("processor_kwargs")
        if call.get("max_length") is not None:
            overrides["model_max_length"] = call.size("max_length")
        for key in ("split_special_tokens", "padding_side"):
            if call.get(key) is not None:
                overrides[key] = call[key]
        if call.get("return_token_type_ids") is not None:
            segments = ["token_type_ids"] * call.flag("return_token_type_ids", False)
            overrides["model_input_names"] = ["input_ids", "attention_mask", *segments]
        return overrides

    def refuse_visible_padding(self, tokenizer: Settings) -> None:
        """Texts run unpadded, which is the same unless padding moves them or goes unmasked."""
        is_masked = "attention_mask" in tokenizer.texts("model_input_names", ["attention_mask"])
        if tokenizer.get("padding_side") == "left" or not is_masked:
            self.call.refuse("pad_to_multiple_of")
            if self.call.get("padding") == "max_length":
                raise self.call.unsupported("padding")

    def _refuse_other_outputs(self) -> None:
        output, name = _TASKS[self.task or "feature-extraction"]
        if modalities := self.values.section("modality_config"):
            text = modalities.section("text")
            is_usual = text.get("method_output_name") in (output, [output])
            if "message" in modalities or text.get("method") != "forward" or not is_usual:
                raise self.values.unsupported("modality_config")
            self.values.choice("module_output_name", name)


def _are_prompts(value: object) -> bool:
    if not isinstance(value, dict) or not files.are_texts(texts := [*filter(None, value.values())]):
        return False
    return not re.search("[\ud800-\udfff]", "".join(texts))  # JSON can spell what is not Unicode.
