"""Records transformers' answers for entities, pairs and zero-shot labels, so tests need no torch.

Usage, where it is installed: python -m tools.record_pipelines
"""

import json
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tools.record_checkpoints import RECORDING as CHECKPOINT_RECORDING
from tools.record_checkpoints import TEXTS
from tools.tiny_checkpoints import Json, Variant, write_checkpoint

RECORDING = CHECKPOINT_RECORDING.with_name("pipeline_answers.json")
REAL_ENTITY_MODEL = "dslim/bert-base-NER"
REAL_ENTAILMENT_MODEL = "cross-encoder/nli-MiniLM2-L6-H768"

_LONGEST = 160
_MARK_WORDS = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
_ENDS = {"type": "BertProcessing", "cls": ["<s>", 0], "sep": ["</s>", 2]}
_AS_IT_STANDS: Json = {
    "tokenizer_class": "TokenizersBackend",
    "unk_token": "<unk>",
    "pad_token": "<pad>",
}
_NLI = ("contradiction", "entailment", "neutral")


def _tagger(
    model_type: str,
    labels: tuple[str, ...] = ("I-LOC", "B-PER", "O", "I-PER", "B-LOC"),
    tokenizer_json: Json | None = None,
    **settings: Any,
) -> Variant:
    return Variant(
        model_type,
        "entities",
        labels,
        config={"max_position_embeddings": _LONGEST + 2},
        tokenizer_config={"model_max_length": _LONGEST, **settings},
        tokenizer_json=tokenizer_json,
    )


def _entailer(model_type: str, labels: tuple[str, ...]) -> Variant:
    places = {label: place for place, label in enumerate(labels)}
    return Variant(model_type, "classify", labels, config={"label2id": places})


ENTITY_MODELS = {
    "word_pieces": _tagger("bert"),
    "cased_word_pieces": _tagger("distilbert", do_lower_case=False),
    "other_prefixes": _tagger("bert", ("S-PER", "E-PER", "O", "DATE", "B-DATE", "I-SUB-TYPE")),
    "byte_pairs": _tagger("roberta"),
    "byte_pairs_with_prefix_space": _tagger("roberta", add_prefix_space=True),
    "byte_pairs_untrimmed": _tagger("roberta", trim_offsets=False),
    "unigram": _tagger("xlm-roberta"),
    "unigram_keeping_spaces": _tagger(
        "xlm-roberta",
        tokenizer_json={
            "normalizer": {"type": "NFKC"},
            "pre_tokenizer": _MARK_WORDS,
            "post_processor": _ENDS,
        },
        **_AS_IT_STANDS,
    ),
}
ENTITY_TEXTS = [
    *TEXTS[:8],
    "🎉 Zoë Müller 👩🏽\u200d🚀 flew from São Paulo to Zu\u0308rich with Air France.",
    " Angela Merkel,\nJean-Luc O'Neill\r\nand  ﬁve others (IBM) met in 東京.\n",
    f"a☃b, {'x' * 101} ##a [UNK] <unk>",
    " \n",
]

ENTAILMENT_MODELS = {
    "bert_nli": _entailer("bert", _NLI),
    "roberta_entailment_first": _entailer("roberta", ("ENTAILMENT", "NEUTRAL", "CONTRADICTION")),
    "xlm_roberta_two_classes": _entailer("xlm-roberta", ("not_entailment", "entailment")),
}
PREMISES = ["The striker scored twice in the final.", TEXTS[2], TEXTS[-1]]
ZERO_SHOT_CALLS: list[Json] = [
    {"labels": ["sport", "politics", "café 🙂"]},
    {"labels": ["sport", "politics", "food"], "multi_label": True},
    {"labels": ["sport"]},
    {"labels": ["good", "bad"], "template": "It is {}, I say"},
]

PAIR_MODELS = {f"{kind}_pairs": Variant(kind, "classify") for kind in ("bert", "roberta")}
PAIRS = [(TEXTS[1], "good"), (TEXTS[-1], "bad"), ("good", TEXTS[-1]), (TEXTS[-1], TEXTS[0] * 9)]


def main() -> None:
    from huggingface_hub import model_info

    real = {REAL_ENTITY_MODEL: entities, REAL_ENTAILMENT_MODEL: _zero_shot}
    answers: Json = {
        "recorded_with": {name: version(name) for name in ("transformers", "tokenizers")},
        "revisions": {name: model_info(name).sha for name in real},
    }
    tiny = ((ENTITY_MODELS, entities), (ENTAILMENT_MODELS, _zero_shot), (PAIR_MODELS, pairs))
    with tempfile.TemporaryDirectory() as scratch:
        for variants, record in tiny:
            for name, variant in variants.items():
                answers[name] = record(str(write_checkpoint(Path(scratch, name), variant)))
    answers |= {name: record(name) for name, record in real.items()}
    lines = (f"{json.dumps(name)}: {json.dumps(value)}" for name, value in answers.items())
    RECORDING.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def _pipeline(task: str, model: str) -> Any:
    import torch
    import transformers

    make: Any = transformers.pipeline
    return make(task, model, dtype=torch.float32)


def entities(model: str) -> list[list[tuple[str, int, int, float]]]:
    find = _pipeline("token-classification", model)
    return [
        [
            (each["entity_group"], each["start"], each["end"], round(float(each["score"]), 6))
            for each in find(text, aggregation_strategy="first")
        ]
        for text in ENTITY_TEXTS
    ]


def _zero_shot(model: str) -> list[list[dict[str, float]]]:
    """For each call, each premise's scores."""
    classify = _pipeline("zero-shot-classification", model)
    names = {"labels": "candidate_labels", "template": "hypothesis_template"}
    return [
        [
            {label: round(s, 6) for label, s in zip(each["labels"], each["scores"], strict=True)}
            for each in classify(PREMISES, **{names.get(key, key): call[key] for key in call})
        ]
        for call in ZERO_SHOT_CALLS
    ]


def pairs(model: str) -> list[dict[str, float]]:
    classify = _pipeline("text-classification", model)
    inputs = [{"text": text, "text_pair": second} for text, second in PAIRS]
    results = classify(inputs, top_k=None, truncation=True)
    return [{each["label"]: round(each["score"], 6) for each in result} for result in results]


if __name__ == "__main__":
    main()
