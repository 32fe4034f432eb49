"""Small image models and pictures, the same on every machine."""

import io
import json
import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from safetensors.numpy import save_file

LABELS = ["cat", "crane", "crane", "rocket"]
_VIT: dict[str, Any] = {
    "model_type": "vit",
    "architectures": ["ViTForImageClassification"],
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 24,
    "image_size": 16,
    "patch_size": 4,
    "id2label": dict(enumerate(LABELS)),
}
VITS: dict[str, dict[str, Any]] = {
    "plain": {},
    "oblong": {"image_size": [18, 25], "patch_size": [4, 6], "qkv_bias": False},
    "other layers": {"hidden_act": "relu", "layer_norm_eps": 0.1, "num_hidden_layers": 1},
    "several labels": {"problem_type": "multi_label_classification"},
    "regression": {"problem_type": "regression"},
    "one class": {"id2label": {0: "cat"}},
}
"""Changes to config.json."""

_OBLONG = {"height": 20, "width": 31}
PROCESSORS: dict[str, dict[str, Any]] = {
    **{
        name: {"image_processor_type": f"{name}ImageProcessor"}
        for name in (
            *("ViT", "Beit", "Bit", "CLIP", "ConvNext", "DeiT"),
            *("MobileNetV1", "MobileNetV2", "Siglip"),
        )
    },
    **{f"filter {number}": {"size": _OBLONG, "resample": number} for number in range(6)},
    "early ResNet": {"feature_extractor_type": "ConvNextFeatureExtractor", "size": 24},
    "crop_pct": {"image_processor_type": "ConvNextImageProcessor", "size": 24, "crop_pct": 0.7},
    "early DeiT": {"feature_extractor_type": "DeiTFeatureExtractor", "size": 30, "crop_size": 23},
    "list": {"size": [20, 31]},
    "shortest edge": {"size": {"shortest_edge": 37}, "do_center_crop": True, "crop_size": _OBLONG},
    "padded": {"size": _OBLONG, "do_center_crop": True, "crop_size": 36},
    "only cropped": {"do_resize": False, "do_center_crop": True, "crop_size": 33},
    "not square": {"size": 40, "default_to_square": False, "do_center_crop": True, "crop_size": 33},
    "not rescaled": {"size": 8, "do_rescale": False, "image_mean": 120, "image_std": 60},
    "not normalised": {"size": 8, "do_normalize": False, "rescale_factor": 0.01},
    "by channel": {"size": 8, "image_mean": [0.1, 0.5, 0.7], "image_std": [0.2, 0.3, 0.9]},
    "nulls": {"size": 8, "do_normalize": None, "do_rescale": None},
}
"""Each a preprocessor_config.json, beside a config.json whose model_type is vit."""


def picture(width: int = 71, height: int = 46) -> Image.Image:
    """Noise, on which any other filter or crop shows."""
    random = np.random.RandomState(width * height)
    return Image.fromarray(random.randint(0, 256, (height, width, 3)).astype(np.uint8))


def pictures() -> list[Image.Image]:
    return [picture(), picture(45, 64)]


def encoded(image: Image.Image, kind: str = "PNG", **options: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def projection(shape: list[int]) -> NDArray[np.float32]:
    """The weights of a linear classifier, which every value of an input moves."""
    count = math.prod(shape)
    return np.array(np.random.RandomState(0).randn(count, len(LABELS)) / count**0.5, np.float32)


def write_json(path: Path, values: dict[str, Any]) -> None:
    path.write_text(json.dumps(values))


def write_vit(folder: Path, **changes: Any) -> Path:
    config = _VIT | changes
    width, inner = config["hidden_size"], config["intermediate_size"]
    image, patch = (
        np.broadcast_to(config[key], 2).tolist() for key in ("image_size", "patch_size")
    )
    tokens = 1 + (image[0] // patch[0]) * (image[1] // patch[1])
    layers = {"vit.embeddings.patch_embeddings.projection": [width, 3, *patch]}
    for index in range(config["num_hidden_layers"]):
        shapes = {
            **{f"attention.attention.{name}": [width, width] for name in ("query", "key", "value")},
            "attention.output.dense": [width, width],
            "intermediate.dense": [inner, width],
            "output.dense": [width, inner],
            "layernorm_before": [width],
            "layernorm_after": [width],
        }
        layers |= {f"vit.encoder.layer.{index}.{name}": shape for name, shape in shapes.items()}
    layers |= {"vit.layernorm": [width], "classifier": [len(config["id2label"]), width]}
    tensors = {
        "vit.embeddings.cls_token": [1, 1, width],
        "vit.embeddings.position_embeddings": [1, tokens, width],
    }
    for name, shape in layers.items():
        tensors[f"{name}.weight"] = shape
        if config.get("qkv_bias", True) or "attention.attention" not in name:
            tensors[f"{name}.bias"] = shape[:1]
    random = np.random.RandomState(0)
    weights = {name: (random.randn(*shape) / 2).astype("f4") for name, shape in tensors.items()}
    folder.mkdir(parents=True, exist_ok=True)
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    write_json(folder / "config.json", config)
    write_json(folder / "preprocessor_config.json", {"size": image})
    return folder
