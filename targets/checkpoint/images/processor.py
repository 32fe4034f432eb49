"""Reads preprocessor_config.json, as transformers' Pillow image processors follow it."""

from pathlib import Path
from typing import Any

from targets.checkpoint.files import IMAGE_SETTINGS, PROCESSOR_SETTINGS, Settings
from targets.errors import InvalidModel
from targets.images.decoding import MOST_PIXELS
from targets.images.preparation import Preparation, Size

_FILTERS = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")
"""By Pillow's number for each."""
_BILINEAR, _BICUBIC = 2, 3
_CLIP = {
    "image_mean": [0.48145466, 0.4578275, 0.40821073],
    "image_std": [0.26862954, 0.26130258, 0.27577711],
}
_COMMON = {
    "do_resize": True,
    "size": {"height": 224, "width": 224},
    "default_to_square": True,
    "resample": _BICUBIC,
    "do_center_crop": False,
    "crop_size": None,
    "do_rescale": True,
    "rescale_factor": 1 / 255,
    "do_normalize": True,
    "image_mean": 0.5,
    "image_std": 0.5,
}
_CROPPED = {"do_center_crop": True, "crop_size": 224}
_BY_SHORTEST_EDGE = _CROPPED | {"default_to_square": False, "size": 224}
_DEFAULTS: dict[str, dict[str, Any]] = {
    "ViT": {"resample": _BILINEAR},
    "Beit": {"crop_size": 224},
    "Bit": _BY_SHORTEST_EDGE | _CLIP,
    "CLIP": _BY_SHORTEST_EDGE | _CLIP,
    "ConvNext": {"default_to_square": False, "size": 384, "crop_pct": 224 / 256},
    "DeiT": _CROPPED | {"size": 256},
    "MobileNetV1": _BY_SHORTEST_EDGE | {"size": 256, "resample": _BILINEAR},
    "MobileNetV2": _BY_SHORTEST_EDGE | {"size": 256, "resample": _BILINEAR},
    "Siglip": {"default_to_square": False},
}
"""Where each class differs from the common ones. Other classes have steps of their own."""
_BY_MODEL_TYPE = {name.lower(): name for name in _DEFAULTS} | {
    "": "ViT",
    "swin": "ViT",
    "swinv2": "ViT",
    "dinov2": "Bit",
    "convnextv2": "ConvNext",
    "regnet": "ConvNext",
    "resnet": "ConvNext",
    "mobilenet_v1": "MobileNetV1",
    "mobilenet_v2": "MobileNetV2",
}
_CLASS_KEYS = ("image_processor_type", "feature_extractor_type")
# The pipeline has converted to RGB already, and the rest is for training or for other pipelines.
_WITHOUT_EFFECT = (
    *("do_convert_rgb", "processor_class", "data_format", "input_data_format", "do_pad"),
    *("do_reduce_labels", "reduce_labels", "return_tensors", "device", "disable_grouping"),
)
_CONVNEXT_STRETCHES_FROM = 384
_LARGEST_NUMBER = 1e30


def read_processor(folder: Path, config: Settings) -> tuple[Preparation, list[str]]:
    """With notes for status. Raises InvalidModel or IncompleteModel."""
    settings = Settings.optional(folder / PROCESSOR_SETTINGS).section("image_processor")
    settings = settings or Settings.read(folder / IMAGE_SETTINGS)
    kind = _kind(settings, config)
    defaults = _COMMON | _DEFAULTS[kind]
    settings.refuse("auto_map", "do_pad")
    settings.choice("data_format", "channels_first")
    notes = settings.notes_on_all_but(*defaults, *_CLASS_KEYS, *_WITHOUT_EFFECT)
    settings.update(defaults | settings)  # Here a null is no default: it switches a step off.

    resize: Size | int | None = None
    crop, resample = None, _BICUBIC
    if settings.flag("do_resize", False):
        resize = _size(settings, "size", settings.flag("default_to_square", False))
        resample = settings.checked(
            "resample", None, "a filter's number", lambda n: type(n) is int and 0 <= n < 6
        )
    if settings.flag("do_center_crop", False):
        crop = _crop(settings)
    if kind == "ConvNext" and resize:
        resize, crop = _as_convnext(settings, resize, crop)
    rescales, normalises = settings.flag("do_rescale", False), settings.flag("do_normalize", False)
    preparation = Preparation(
        resize=resize,
        filter=_FILTERS[resample],
        crop=crop,
        scale=settings.checked("rescale_factor", None, "a number", _is_number) if rescales else 1,
        mean=_for_each_channel(settings, "image_mean") if normalises else (0,),
        std=_for_each_channel(settings, "image_std") if normalises else (1,),
        channels_first=True,
    )
    if not all(preparation.std):
        raise settings.unsupported("image_std")
    if preparation.size is None:
        raise InvalidModel(
            f"{settings.file_name}'s do_resize, size and do_center_crop leave each image with a "
            "size of its own. Give size a height and a width, or crop."
        )
    return preparation, notes


def _kind(settings: Settings, config: Settings) -> str:
    for key in filter(settings.text, _CLASS_KEYS):
        kind = settings.text(key).removesuffix("Fast").removesuffix("Pil")
        kind = kind.removesuffix("ImageProcessor").removesuffix("FeatureExtractor")
        if kind not in _DEFAULTS:
            raise InvalidModel(
                f"{settings.file_name}'s {key} is {settings.text(key)[:80]!r}, which is not "
                f"supported. Those of {', '.join(_DEFAULTS)} are."
            )
        return kind
    if (model_type := config.text("model_type")) not in _BY_MODEL_TYPE:
        raise InvalidModel(
            f"{settings.file_name} has no {_CLASS_KEYS[0]}, and that of {model_type[:80]} is not "
            "known. Add it."
        )
    return _BY_MODEL_TYPE[model_type]


def _size(settings: Settings, key: str, is_square: bool) -> Size | int:
    """One number is the shorter side's."""
    value = settings[key]
    if isinstance(value, dict):
        value = {name: each for name, each in value.items() if each is not None}
    match value:
        case int(side):
            sides = [side, side] if is_square else [side]
        case {"shortest_edge": int(side), **rest} if not rest:
            sides = [side]
        case {"height": int(height), "width": int(width), **rest} if not rest:
            sides = [height, width]
        case [int(height), int(width)]:
            sides = [height, width]
        case _:
            raise settings.unsupported(key)
    if min(sides) < 1 or max(sides) ** 2 > MOST_PIXELS:
        raise settings.unsupported(key)
    return Size(*sides) if len(sides) == 2 else sides[0]


def _crop(settings: Settings) -> Size:
    if not isinstance(size := _size(settings, "crop_size", is_square=True), Size):
        raise settings.unsupported("crop_size")
    return size


def _as_convnext(
    settings: Settings, side: Size | int, crop: Size | None
) -> tuple[Size | int, Size | None]:
    if isinstance(side, Size) or crop:
        raise settings.unsupported("do_center_crop" if crop else "size")
    if side >= _CONVNEXT_STRETCHES_FROM:
        return Size(side, side), None
    if (share := settings.number("crop_pct", 0, most=1)) < 0.1:
        raise settings.unsupported("crop_pct")
    return int(side / share), Size(side, side)


def _for_each_channel(settings: Settings, key: str) -> list[float]:
    values = settings[key] if isinstance(settings[key], list) else [settings[key]] * 3
    if len(values) != 3 or not all(map(_is_number, values)):
        raise settings.unsupported(key)
    return list(values)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) <= _LARGEST_NUMBER
