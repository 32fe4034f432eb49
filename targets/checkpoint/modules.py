"""sentence-transformers' modules after the encoder: a pooling, and the layers on top of it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from targets.activations import ACTIVATIONS
from targets.checkpoint import files
from targets.checkpoint.files import CONFIG, MODULE_WEIGHTS, MODULES, Settings
from targets.checkpoint.scores import read_activation
from targets.checkpoint.weights import Floats, Weights
from targets.errors import InvalidInput, InvalidModel

Step = Callable[[Floats], Floats]
Layer = Callable[[], Step]
"""A step whose settings have been checked, and whose weights are still to be read."""

EMBEDDING, SCORES = "sentence_embedding", "scores"
"""Modules pass their results on by name. These are what the two kinds of model answer with."""
WITH_WEIGHTS = ("Dense", "LayerNorm")

# Each takes the states from some token on, and that token's place.
_POOLINGS: dict[str, Callable[[Floats, int], Floats]] = {
    "cls": lambda states, _: states[0],
    "max": lambda states, _: states.max(axis=0),
    "mean": lambda states, _: states.mean(axis=0),
    "mean_sqrt_len_tokens": lambda states, _: states.sum(axis=0) / len(states) ** 0.5,
    "weightedmean": lambda states, at: np.average(states, 0, np.arange(len(states)) + at + 1),
    "lasttoken": lambda states, _: states[-1],
}
_OLD_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
"""Several are joined in this order."""
_POOLING_KEYS = (
    "pooling_mode",
    "include_prompt",
    "embedding_dimension",
    "word_embedding_dimension",
)
_ROUTING_KEYS = ("module_input_name", "module_output_name")
_DENSE_KEYS = ("in_features", "out_features", "bias", "activation_function", "use_residual")
_NORM_EPSILON = 1e-5


@dataclass(frozen=True)
class Pooling:
    """Turns one text's token states into its embedding or its score."""

    modes: tuple[str, ...] = ("mean",)
    steps: tuple[Step, ...] = ()
    includes_prompt: bool = True

    def __call__(self, states: Floats, prompt_tokens: int = 0) -> Floats:
        start = 0 if self.includes_prompt else prompt_tokens
        if start >= len(states):
            raise InvalidInput("The model's prompt leaves none of the text's tokens to pool.")
        embedding = np.concatenate([_POOLINGS[mode](states[start:], start) for mode in self.modes])
        for step in self.steps:
            embedding = step(embedding)
        return embedding.astype(np.float32, copy=False)


class Modules:
    """What modules.json lists. No weights are read until `load`."""

    def __init__(self, root: Path, first: str = "Transformer") -> None:
        """`first` is the module that reads texts. Raises InvalidModel or IncompleteModel."""
        self.modes: tuple[str, ...] = ()
        """Empty if there is no pooling."""
        self.includes_prompt = True
        self.output = EMBEDDING
        self.width: int | None = None
        """Of the output, if a Dense layer sets it."""
        self.notes: list[str] = []
        self._root = root
        self._layers: list[Layer] = []
        for index, (kind, path) in enumerate(files.modules(root / MODULES)):
            if (kind, index) == (first, 0):
                self.modes = ("mean",) if kind == "StaticEmbedding" else ()
            elif kind == "Pooling" and not self.modes:
                self._read_pooling(self._config(path))
            elif kind == "Dense" and self.modes:
                self._layers.append(self._dense(path))
            elif kind == "LayerNorm" and self.modes:
                self._layers.append(self._layer_norm(path))
            elif kind == "Normalize" and self.modes:
                self._route(self._config(path, is_optional=True))
                self._layers.append(lambda: normalise)
            elif kind != "Dropout":
                raise InvalidModel(
                    f"{MODULES} lists {kind}, which is not supported there. "
                    "Use a model of Transformer and Pooling, then Dense, LayerNorm or Normalize."
                )

    def load(self) -> Pooling:
        return Pooling(self.modes, tuple(layer() for layer in self._layers), self.includes_prompt)

    def _read_pooling(self, config: Settings) -> None:
        config.refuse_all_but(*_POOLING_KEYS, *_OLD_FLAGS)
        if isinstance(chosen := config.get("pooling_mode"), str):
            modes = [chosen]
        else:
            flagged = [mode for flag, mode in _OLD_FLAGS.items() if config.flag(flag, False)]
            modes = config.texts("pooling_mode") or flagged or ["mean"]
        if unknown := [mode for mode in modes if mode not in _POOLINGS]:
            raise InvalidModel(f"its pooling is {unknown[0]}. Use one of {', '.join(_POOLINGS)}.")
        self.modes = tuple(modes)
        self.includes_prompt = config.flag("include_prompt", True)

    def _dense(self, path: str) -> Layer:
        config = self._config(path)
        self._route(config, *_DENSE_KEYS)
        units, width = config.size("out_features"), config.size("in_features")
        self.width = units
        activate = ACTIVATIONS[read_activation(config, "activation_function") or "tanh"]
        has_bias, has_residual = config.flag("bias", True), config.flag("use_residual", False)

        def load() -> Step:
            weights = self._weights(path)
            matrix = weights.read("linear.weight", units, width)
            bias = weights.read("linear.bias", units) if has_bias else np.float32(0)
            is_projected = has_residual and units != width
            shortcut = weights.read("residual.weight", units, width) if is_projected else None

            def step(x: Floats) -> Floats:
                _require_width(path, width, x)
                y = activate(_product(matrix, x) + bias)
                if not has_residual:
                    return y
                return y + (x if shortcut is None else _product(shortcut, x))

            return step

        return load

    def _layer_norm(self, path: str) -> Layer:
        config = self._config(path)
        config.refuse_all_but("dimension")
        self._route(config, "dimension")
        width = config.size("dimension")

        def load() -> Step:
            weights = self._weights(path)
            gain, bias = weights.read("norm.weight", width), weights.read("norm.bias", width)

            def step(x: Floats) -> Floats:
                _require_width(path, width, x)
                normed: Floats = (x - x.mean()) / np.sqrt(x.var() + _NORM_EPSILON)
                return normed * gain + bias

            return step

        return load

    def _route(self, config: Settings, *other_keys: str) -> None:
        """Only a chain is followed, in which each layer takes what the one before it gave."""
        if config.text("module_input_name", EMBEDDING) != self.output:
            raise config.unsupported("module_input_name")
        self.output = config.text("module_output_name", self.output)
        self.notes += config.notes_on_all_but(*_ROUTING_KEYS, *other_keys)

    def _config(self, path: str, *, is_optional: bool = False) -> Settings:
        name = f"{path}/{CONFIG}"
        if is_optional and not (path and files.exists(files.inside(self._root, name, MODULES))):
            return Settings({}, name)
        return Settings(Settings.read(files.listed(self._root, name, MODULES)), name)

    def _weights(self, path: str) -> Weights:
        files.refuse_pickled_module(path, files.names_in(self._root / path))
        return Weights(files.listed(self._root, f"{path}/{MODULE_WEIGHTS}", MODULES))


def normalise(embedding: Floats) -> Floats:
    return embedding / max(float(np.linalg.norm(embedding)), 1e-12)


def _product(matrix: Floats, x: Floats) -> Floats:
    # Unlike `@`, einsum wakes no pool of BLAS threads, which would spin after the call.
    product: Floats = np.einsum("oi,i->o", matrix, x)
    return product


def _require_width(path: str, width: int, x: Floats) -> None:
    if len(x) != width:  # An export's width is not known until it has run.
        raise InvalidModel(
            f"{path} takes {width} values, but is given {len(x)}. "
            "Copy the modules that belong to this model."
        )
