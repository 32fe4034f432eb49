"""What sentence-transformers adds to an encoder: pooling, dense layers and normalisation."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from targets.checkpoint import layout
from targets.checkpoint.setting_types import positive_number
from targets.checkpoint.weights import Floats, Weights
from targets.errors import IncompleteModel, InvalidModel

Step = Callable[[Floats], Floats]

# In the order in which several are joined.
_POOLINGS: dict[str, Step] = {
    "cls": lambda states: states[0],
    "max": lambda states: states.max(axis=0),
    "mean": lambda states: states.mean(axis=0),
    "mean_sqrt_len_tokens": lambda states: states.sum(axis=0) / len(states) ** 0.5,
    "weightedmean": lambda states: np.average(states, 0, np.arange(1, len(states) + 1)),
    "lasttoken": lambda states: states[-1],
}
_OLD_POOLING_KEYS = {
    "cls": "cls_token",
    "max": "max_tokens",
    "mean": "mean_tokens",
    "weightedmean": "weightedmean_tokens",
}
_ACTIVATIONS: dict[str, Step] = {"Identity": lambda x: x, "Tanh": np.tanh}


@dataclass(frozen=True)
class Pooling:
    """Turns one text's token states into its embedding."""

    modes: tuple[str, ...] = ("mean",)
    steps: tuple[Step, ...] = ()

    def __call__(self, states: Floats) -> Floats:
        embedding = np.concatenate([_POOLINGS[mode](states) for mode in self.modes])
        for step in self.steps:
            embedding = step(embedding)
        return embedding.astype(np.float32, copy=False)


@dataclass(frozen=True)
class SentenceSetup:
    """Everything that sentence-transformers' own files say. All of it is optional."""

    pooling: Pooling | None
    length: int | None
    lower_case: bool
    prompt: str
    settings: Mapping[str, Any]

    @classmethod
    def read(cls, folder: Path) -> "SentenceSetup":
        root = _root(folder)
        encoder = layout.read_optional(folder / layout.ENCODER_SETTINGS)
        settings = layout.read_optional(root / "config_sentence_transformers.json")
        prompt = settings.get("prompts", {}).get(settings.get("default_prompt_name")) or ""
        return cls(
            pooling=_read_modules(root, has_prompt=bool(prompt)),
            length=encoder.get("max_seq_length"),
            lower_case=bool(encoder.get("do_lower_case")),
            prompt=prompt,
            settings=settings,
        )


def normalise(embedding: Floats) -> Floats:
    return embedding / max(float(np.linalg.norm(embedding)), 1e-12)


def wait_for_modules(folder: Path) -> None:
    """An embedder that served meanwhile would give vectors that fit none of its later ones."""
    has_sign = (folder / layout.ENCODER_SETTINGS).exists()
    if has_sign and not (_root(folder) / layout.MODULES).exists():
        raise IncompleteModel(
            f"waiting for {layout.MODULES}, which goes with {layout.ENCODER_SETTINGS}. "
            "If the model has none, delete that file."
        )


def _root(folder: Path) -> Path:
    """In early models the encoder has a folder of its own."""
    return folder.parent if folder.name == "0_Transformer" else folder


def _read_modules(root: Path, *, has_prompt: bool) -> Pooling | None:
    if not (root / layout.MODULES).exists():
        if found := sorted(filter(layout.MODULE_FOLDER.fullmatch, os.listdir(root))):
            raise IncompleteModel(
                f"waiting for {layout.MODULES}, which says how to use {found[0]}."
            )
        return None

    modes: tuple[str, ...] = ()
    steps: list[Step] = []
    for kind, path in layout.modules(root / layout.MODULES):
        if kind == "Pooling" and not modes:
            modes = _pooling_modes(_module_config(root, path), has_prompt)
        elif kind == "Dense" and modes:
            steps.append(_dense(root, path))
        elif kind == "Normalize" and modes:
            steps.append(normalise)
        elif kind not in ("Transformer", "Dropout"):
            raise InvalidModel(
                f"{layout.MODULES} lists {kind}, which is not supported there. "
                "Use a model of Transformer and Pooling, then Dense or Normalize."
            )
    return Pooling(modes, tuple(steps)) if modes else None


def _module_config(root: Path, path: str) -> dict[str, Any]:
    return dict(layout.read_json(layout.listed(root, f"{path}/{layout.CONFIG}", layout.MODULES)))


def _pooling_modes(config: Mapping[str, Any], has_prompt: bool) -> tuple[str, ...]:
    flagged = [m for m in _POOLINGS if config.get(f"pooling_mode_{_OLD_POOLING_KEYS.get(m, m)}")]
    chosen = config.get("pooling_mode") or flagged or "mean"
    modes = (chosen,) if isinstance(chosen, str) else tuple(chosen)
    if unknown := [mode for mode in modes if mode not in _POOLINGS]:
        raise InvalidModel(f"its pooling is {unknown[0]}. Use one of {', '.join(_POOLINGS)}.")
    if has_prompt and not config.get("include_prompt", True):
        raise InvalidModel(
            "pooling that leaves out the prompt is not supported. Use another model."
        )
    return modes


def _dense(root: Path, path: str) -> Step:
    config = _module_config(root, path)
    activation = str(config.get("activation_function", "Tanh")).rpartition(".")[2]
    if activation not in _ACTIVATIONS or config.get("use_residual"):
        raise InvalidModel(f"{path} is not a plain layer with Tanh or Identity. Use another model.")
    names = layout.names_in(root / path)
    if "pytorch_model.bin" in names and "model.safetensors" not in names:
        raise InvalidModel(
            f"{path} has pickled weights, which can run code and are never loaded. "
            "Where you trust the model, load it with sentence-transformers and call `save`."
        )
    weights = Weights(layout.listed(root, f"{path}/model.safetensors", layout.MODULES))
    units, width = positive_number(config, "out_features"), positive_number(config, "in_features")
    matrix = weights.read("linear.weight", units, width)
    bias = weights.read("linear.bias", units) if config.get("bias", True) else np.float32(0)

    def step(embedding: Floats) -> Floats:
        if len(embedding) != width:  # An export's width is not known until it has run.
            raise InvalidModel(
                f"{path} takes {width} values, but is given {len(embedding)}. "
                "Copy the modules that belong to this model."
            )
        # Unlike `@`, einsum wakes no pool of BLAS threads, which would spin after the call.
        return _ACTIVATIONS[activation](np.einsum("oi,i->o", matrix, embedding) + bias)

    return step
