"""Has model2vec and sentence-transformers save tiny static embedders, and records their answers.

Usage, where both are installed: python -m tools.record_static
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import numpy as np

RECORDING = Path(__file__).parent.parent / "tests/test_targets/static_recording.npz"
"""Each model's files under `NAME/files/`, and its vectors under `NAME/answers/` and a prompt."""

TEXTS = [
    "The film is good.",
    "CAFÉ, naïve 日本語 🙂 is not bad",
    "日本語",
    "a literal [SEP] and [UNK] too",
    "good" + " " * 40 + "bad film",
    "日 本 the film is good " * 8 + "and the end is bad",
    "The start is good. " + "And then the film is bad, and long. " * 90 + "The end is good.",
]
_WORDS = ["the", "film", "is", "good", "bad", "and", "not", "cafe", "end", "start", "then", "long"]
_WIDTH = 16


def recorded(prefix: str) -> dict[str, Any]:
    """By the rest of their names."""
    with np.load(RECORDING) as archive:
        return {key.removeprefix(prefix): archive[key] for key in archive if key.startswith(prefix)}


def _tokenizer(kind: str = "WordPiece") -> Any:
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

    specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
    pieces = [*specials, *_WORDS, ".", *ascii_lowercase]
    if kind == "WordPiece":
        pieces += [f"##{letter}" for letter in ascii_lowercase]
        tokenizer = Tokenizer(models.WordPiece({piece: n for n, piece in enumerate(pieces)}))
    else:
        tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], 1))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    ends = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))  # type: ignore[attr-defined]
    tokenizer.post_processor = ends
    tokenizer.add_special_tokens([*specials, "[ADDED]"])
    return tokenizer


def _table(tokenizer: Any, dtype: str = "float32") -> Any:
    shape = tokenizer.get_vocab_size(), _WIDTH
    return (np.random.default_rng(0).integers(-99, 100, shape) / 61).astype(dtype)


def _model2vec_models() -> Iterator[tuple[str, Any]]:
    from model2vec import StaticModel  # type: ignore[import-not-found]
    from model2vec.model import quantize_model  # type: ignore[import-not-found]

    words, pieces = _tokenizer(), _tokenizer("Unigram")
    table, random = _table(words), np.random.default_rng(1)
    yield "plain", StaticModel(table, words)
    yield "unigram", StaticModel(_table(pieces), pieces, normalize=True, max_length=None)
    yield "short", StaticModel(table, words, normalize=True, max_length=12)
    yield "float16", StaticModel(_table(words, "float16"), words, normalize=True)
    yield "float64", StaticModel(_table(words, "float64"), words)
    yield "int8", quantize_model(StaticModel(table, words), quantize_to="int8")
    weights, mapping = random.uniform(0, 2, len(table)), random.integers(0, 9, len(table))
    yield "weighted", StaticModel(table, words, weights=weights)
    yield "clustered", StaticModel(table[:9], words, weights=weights, token_mapping=mapping)


def _sentence_models() -> Iterator[tuple[str, Any]]:
    import torch
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer import modules

    def model(*after: Any, dtype: str = "float32", cut: str = "", **settings: Any) -> Any:
        tokenizer = _tokenizer()
        if cut:
            tokenizer.enable_truncation(12, direction=cut)
        table = modules.StaticEmbedding(tokenizer, _table(tokenizer, dtype))
        return SentenceTransformer(modules=[table, *after], device="cpu", **settings)

    torch.manual_seed(0)
    prompts = {"query": "is the ", "document": "start: "}
    yield "plain", model()
    yield "cut-right", model(cut="right", prompts=prompts, default_prompt_name="document")
    yield "cut-left", model(modules.Normalize(), cut="left", truncate_dim=6)
    yield "layers", model(modules.Dense(_WIDTH, 8), modules.LayerNorm(8), modules.Normalize())
    yield "float16", model(modules.Normalize(), dtype="float16")


def _files(name: str, folder: Path) -> dict[str, Any]:
    paths = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".md")
    return {f"{name}/files/{p.relative_to(folder)}": np.fromfile(p, np.uint8) for p in paths}


def main() -> None:
    from model2vec import StaticModel
    from sentence_transformers import SentenceTransformer

    recording: dict[str, Any] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for variant, model in _model2vec_models():
            folder = Path(scratch, name := f"model2vec-{variant}")
            model.save_pretrained(folder)
            recording |= _files(name, folder)
            recording[f"{name}/answers/"] = StaticModel.from_pretrained(folder).encode(TEXTS)
        for variant, model in _sentence_models():
            folder = Path(scratch, name := f"sentence-{variant}")
            model.save(str(folder), create_model_card=False)
            recording |= _files(name, folder)
            saved = SentenceTransformer(str(folder), device="cpu")
            for prompt in ("", "query"):
                vectors = saved.encode(TEXTS, prompt_name=prompt or None)
                recording[f"{name}/answers/{prompt}"] = vectors
    np.savez_compressed(RECORDING, **recording)


if __name__ == "__main__":
    main()
