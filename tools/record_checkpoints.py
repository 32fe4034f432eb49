"""Records what transformers and sentence-transformers answer, so that tests need no torch.

Usage, where both are installed: python -m tools.record_checkpoints
"""

import json
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from tools.checkpoint_settings import SETTINGS
from tools.tiny_checkpoints import VARIANTS, write_checkpoint

RECORDING = Path(__file__).parent.parent / "tests/test_targets/checkpoint_answers.json"

REAL_MODELS = {
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english": "classify",
    "cross-encoder/ms-marco-MiniLM-L6-v2": "rerank",
    "sentence-transformers/all-MiniLM-L6-v2": "embed",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": "embed",
}
TEXTS = [
    "Hello, the film is good and the cafe is not bad.",
    "It was fine, I suppose.",
    "CAFÉ, café and cafe\u0301: naïve Ünïcödé, İstanbul, Straße",
    "日本語のテキストと中文文本，한국어",
    "good 🙂👍🏽 👨\u200d👩\u200d👧",
    "Привет, мир! مرحبا بالعالم",
    "  spaces,\ttabs\nand\u00a0a \0control\u200b character ",
    "a literal [SEP] and [MASK], </s> and <pad> too",
    "x" * 120,
    "The start is good. " + "And then the film is bad, and long. " * 90 + "The end is good.",
]
QUERIES = ["Is the film good?", "Which café, of all the cafés in town, is good? " * 30]
EVERY_NTH_DIMENSION = 6
"""Of a real model's embeddings, to keep the recording small."""


def main() -> None:
    from huggingface_hub import model_info

    answers: dict[str, Any] = {
        "recorded_with": {name: version(name) for name in ("transformers", "sentence-transformers")}
    }
    with tempfile.TemporaryDirectory() as scratch:
        for name, variant in (VARIANTS | SETTINGS).items():
            folder = write_checkpoint(Path(scratch, name), variant)
            answers[name] = rounded(answers_of(str(folder), variant.task))
    for name, task in REAL_MODELS.items():
        step = EVERY_NTH_DIMENSION if task == "embed" else 1
        answers[name] = rounded(answers_of(name, task)[:, ::step])
    answers["revisions"] = {name: model_info(name).sha for name in REAL_MODELS}
    lines = (f"{json.dumps(name)}: {json.dumps(value)}" for name, value in answers.items())
    RECORDING.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def answers_of(model: str, task: str) -> Any:
    """A row for each text, or for each query."""
    import sentence_transformers
    import torch
    import transformers

    exact = {"dtype": torch.float32}
    if task == "embed":
        return sentence_transformers.SentenceTransformer(model, model_kwargs=exact).encode(TEXTS)
    if task == "rerank":
        encoder = sentence_transformers.CrossEncoder(model, model_kwargs=exact)
        return np.array([encoder.predict([(query, text) for text in TEXTS]) for query in QUERIES])
    classify: Any = transformers.pipeline("text-classification", model, **exact)
    labels = [label for _, label in sorted(classify.model.config.id2label.items())]
    results = classify(TEXTS, top_k=None, truncation=True)
    scores = [{each["label"]: each["score"] for each in result} for result in results]
    return np.array([[by_label[label] for label in labels] for by_label in scores])


def rounded(values: Any) -> Any:
    return values.astype(float).round(6).tolist()


if __name__ == "__main__":
    main()
