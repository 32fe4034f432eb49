"""The encoders that run from safetensors. Each is one file here, and one line of the table."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from targets.checkpoint.files import Settings
from targets.errors import InvalidModel

if TYPE_CHECKING:
    from targets.checkpoint.architectures.base import Architecture

ARCHITECTURES = {
    "bert": "bert:Bert",
    "camembert": "roberta:Roberta",
    "deberta-v2": "deberta:Deberta",
    "distilbert": "distilbert:DistilBert",
    "electra": "electra:Electra",
    "modernbert": "modernbert:ModernBert",
    "mpnet": "mpnet:MpNet",
    "nomic_bert": "nomic_bert:NomicBert",
    "roberta": "roberta:Roberta",
    "xlm-roberta": "roberta:Roberta",
}
"""By config.json's `model_type`. They go by name, since every family's load imports this."""


class NeedsExport(InvalidModel):
    """The encoder is sound, but runs here only as an ONNX export."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause}. Export it to ONNX, and deliver that with its tokenizer.")
        self.cause = cause


def read_architecture(config: Settings) -> "Architecture":
    """Raises InvalidModel."""
    kind = config.text("model_type")
    if kind not in ARCHITECTURES:
        classes = "".join(f" ({name})" for name in config.texts("architectures"))
        raise NeedsExport(
            f"its architecture is {kind or 'not named in config.json'}{classes}. "
            f"These are supported: {', '.join(ARCHITECTURES)}"
        )
    architecture: type[Architecture] = resolve_name(f"{__name__}.{ARCHITECTURES[kind]}")
    # Settings for other tools aside, `auto_map` means that the layers are not what the type says.
    has_own_code = any(name.startswith("AutoModel") for name in config.mapping("auto_map"))
    if has_own_code and architecture.is_part_of_transformers:
        raise NeedsExport(
            f"this {kind} model needs code of its own (auto_map in config.json), which is never run"
        )
    # These say that the layers or their weights are other than the rest of the config implies.
    config.refuse("quantization_config", "pruned_heads", "per_layer_config")
    config.refuse("transformers_weights", "configuration_files")
    return architecture(config)
