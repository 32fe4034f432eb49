"""Exports a checkpoint for ONNX Runtime and OpenVINO, beside its folder.

Usage: python -m tools.bench.peers.export FOLDER
"""

import json
import sys
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from tools.bench.peers.runtimes import LABELS, ONNX, OPENVINO, TOKENIZER, import_openvino

_INPUTS = ["input_ids", "attention_mask"]


class Classifier(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.model = AutoModelForSequenceClassification.from_pretrained(folder)

    def forward(self, ids: Any, mask: Any) -> Any:
        return self.model(input_ids=ids, attention_mask=mask).logits.softmax(-1)


class Embedder(torch.nn.Module):  # type: ignore[misc]
    """The mean of the tokens. It has unit length if the model has modules, as MiniLM's say."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.model = AutoModel.from_pretrained(folder)
        self.model.pooler = None
        self.normalises = has_modules(folder)

    def forward(self, ids: Any, mask: Any) -> Any:
        tokens = self.model(input_ids=ids, attention_mask=mask).last_hidden_state
        sums = (tokens * mask.unsqueeze(-1)).sum(1)
        return torch.nn.functional.normalize(sums) if self.normalises else sums / mask.sum(1, True)


def has_modules(folder: Path) -> bool:
    return (folder / "modules.json").exists()


def embeds(folder: Path) -> bool:
    return "ForSequenceClassification" not in (folder / "config.json").read_text()


def most_tokens(folder: Path) -> int:
    if has_modules(folder):
        return int(json.loads((folder / "sentence_bert_config.json").read_text())["max_seq_length"])
    return int(json.loads((folder / "config.json").read_text())["max_position_embeddings"])


def export(folder: Path) -> None:
    tokenizer = AutoTokenizer.from_pretrained(folder)
    example = tokenizer(["A fine film.", "No."], padding=True, return_tensors="pt")
    network = (Embedder if embeds(folder) else Classifier)(folder).eval()
    torch.onnx.export(
        network,
        tuple(example[name] for name in _INPUTS),
        folder.with_name(ONNX),
        input_names=_INPUTS,
        dynamic_axes={name: {0: "texts", 1: "tokens"} for name in _INPUTS},
        dynamo=False,
    )
    openvino = import_openvino()
    converted = openvino.Core().read_model(folder.with_name(ONNX))
    openvino.save_model(converted, folder.with_name(OPENVINO), compress_to_fp16=False)

    tokenizer.backend_tokenizer.enable_padding()
    tokenizer.backend_tokenizer.enable_truncation(most_tokens(folder))
    tokenizer.backend_tokenizer.save(str(folder.with_name(TOKENIZER)))
    labels = [] if embeds(folder) else sorted(network.model.config.id2label.items())
    folder.with_name(LABELS).write_text("\n".join(label for _, label in labels))


if __name__ == "__main__":
    export(Path(sys.argv[1]))
