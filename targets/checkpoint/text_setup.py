"""What surrounds an encoder: its tokenizer, and sentence-transformers' prompt and modules."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from targets.checkpoint import files
from targets.checkpoint.files import CONFIG, ENCODER_SETTINGS, MODULES, SENTENCE_SETTINGS, Settings
from targets.checkpoint.tokenizer import Tokenizer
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


class TextSetup:
    """All that a head needs of a folder, whether its weights are safetensors or an ONNX export."""

    def __init__(
        self, folder: Path, config: Settings, most_tokens: int, labels: Sequence[str] | None
    ) -> None:
        """`most_tokens` is the encoder's limit. `labels`, from guide.toml, replace the model's."""
        self.config, self.labels = config, labels
        self.model_class = next(iter(config.texts("architectures")), "")
        # In early models the encoder has a folder of its own.
        root = folder.parent if folder.name == "0_Transformer" else folder

        self.sentence_settings = sentence = Settings.optional(root / SENTENCE_SETTINGS)
        name = sentence.text("default_prompt_name")
        prompts = sentence.checked("prompts", Settings(), "an object of strings", _are_prompts)
        self.prompt: str = (name and prompts.get(name)) or ""
        self.pooling = _read_modules(root, has_prompt=bool(self.prompt))
        self.lacks_modules = (folder / ENCODER_SETTINGS).exists() and not (root / MODULES).exists()

        encoder = Settings.optional(folder / ENCODER_SETTINGS)
        self._lower_case = encoder.get("do_lower_case")
        # 0 and 1e30 both stand for no limit of its own.
        self.tokenizer = Tokenizer(folder, most_tokens, encoder.number("max_seq_length", 0))

    def cased(self, text: str) -> str:
        return text.lower() if self._lower_case else text


def normalise(embedding: Floats) -> Floats:
    return embedding / max(float(np.linalg.norm(embedding)), 1e-12)


def _are_prompts(value: object) -> bool:
    return isinstance(value, dict) and files.are_texts(list(filter(None, value.values())))


def _read_modules(root: Path, *, has_prompt: bool) -> Pooling | None:
    if not (root / MODULES).exists():
        if found := sorted(filter(files.MODULE_FOLDER.fullmatch, os.listdir(root))):
            raise IncompleteModel(f"waiting for {MODULES}, which says how to use {found[0]}.")
        return None

    modes: tuple[str, ...] = ()
    steps: list[Step] = []
    for kind, path in files.modules(root / MODULES):
        if kind == "Pooling" and not modes:
            modes = _pooling_modes(_module_config(root, path), has_prompt)
        elif kind == "Dense" and modes:
            steps.append(_dense(root, path))
        elif kind == "Normalize" and modes:
            steps.append(normalise)
        elif kind not in ("Transformer", "Dropout"):
            raise InvalidModel(
                f"{MODULES} lists {kind}, which is not supported there. "
                "Use a model of Transformer and Pooling, then Dense or Normalize."
            )
    return Pooling(modes, tuple(steps)) if modes else None


def _module_config(root: Path, path: str) -> Settings:
    return Settings.read(files.listed(root, f"{path}/{CONFIG}", MODULES))


def _pooling_modes(config: Settings, has_prompt: bool) -> tuple[str, ...]:
    flagged = [m for m in _POOLINGS if config.get(f"pooling_mode_{_OLD_POOLING_KEYS.get(m, m)}")]
    chosen = config.get("pooling_mode") or flagged or "mean"
    modes = (chosen,) if isinstance(chosen, str) else tuple(config.texts("pooling_mode") or flagged)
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
    names = files.names_in(root / path)
    if "pytorch_model.bin" in names and "model.safetensors" not in names:
        raise InvalidModel(
            f"{path} has pickled weights, which can run code and are never loaded. "
            "Where you trust the model, load it with sentence-transformers and call `save`."
        )
    weights = Weights(files.listed(root, f"{path}/model.safetensors", MODULES))
    units, width = config.size("out_features"), config.size("in_features")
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
