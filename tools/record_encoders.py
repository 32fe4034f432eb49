"""Records what transformers and sentence-transformers answer with the newer architectures.

Usage, where both are installed: python -m tools.record_encoders [tiny] [real]
"""

import json
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tools import record_checkpoints, record_pipelines
from tools.tiny_checkpoints import Json
from tools.tiny_encoders import CASES, write_settings, write_weights

RECORDING = record_checkpoints.RECORDING.with_name("encoder_answers.json")
MODERNBERT = "answerdotai/ModernBERT-base"
REAL_MODELS = {
    "sentence-transformers/all-mpnet-base-v2": "embed",
    MODERNBERT: "embed",
    "cross-encoder/nli-deberta-v3-xsmall": "classify",
}
EVERY_NTH_DIMENSION = 12
LONGEST_TEXT = " ".join(f"On day {day}, {day * day} ships left the port." for day in range(900))
"""Over 8,192 tokens."""


def main(parts: list[str]) -> None:
    answers: Json = json.loads(RECORDING.read_text()) if parts and RECORDING.exists() else {}
    answers["recorded_with"] = {n: version(n) for n in ("transformers", "sentence-transformers")}
    for part in parts or ("tiny", "real"):
        answers |= {"tiny": _tiny, "real": _real}[part]()
    compact = json.JSONEncoder(separators=(",", ":")).encode
    lines = (f"{compact(name)}: {compact(value)}" for name, value in answers.items())
    RECORDING.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def _tiny() -> Json:
    answers = {}
    for name, task in CASES:
        with tempfile.TemporaryDirectory() as scratch:
            shapes = _saved_shapes(write_settings(Path(scratch), name, task))
            write_weights(Path(scratch), shapes)
            answers[f"{name} {task}"] = {"shapes": shapes, **_answers(scratch, task)}
    return answers


def _real() -> Json:
    from huggingface_hub import snapshot_download
    from sentence_transformers import SentenceTransformer

    answers = {}
    for name, task in REAL_MODELS.items():
        folder = snapshot_download(name, allow_patterns=["*.json", "model.safetensors"])
        step = EVERY_NTH_DIMENSION if task == "embed" else 1
        answers[name] = {"revision": Path(folder).name, **_answers(folder, task, step)}
        if name == MODERNBERT:
            vector = SentenceTransformer(folder).encode(LONGEST_TEXT)
            answers[name]["longest"] = record_checkpoints.rounded(vector[::step])
    return answers


def _saved_shapes(folder: Path) -> Json:
    import transformers
    from safetensors.numpy import load_file

    config: Any = transformers.AutoConfig.from_pretrained(folder)
    with tempfile.TemporaryDirectory() as saved:
        getattr(transformers, config.architectures[0])(config).save_pretrained(saved)
        tensors = load_file(Path(saved, "model.safetensors"))
    return {name: tensors[name].shape for name in sorted(tensors)}


def _answers(folder: str, task: str, step: int = 1) -> Json:
    if task == "entities":
        return {"answers": record_pipelines.entities(folder)}
    rows = record_checkpoints.rounded(record_checkpoints.answers_of(folder, task)[:, ::step])
    pairs = {"pairs": record_pipelines.pairs(folder)} if task == "classify" else {}
    return {"answers": rows, **pairs}


if __name__ == "__main__":
    main(sys.argv[1:])
