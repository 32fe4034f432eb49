"""From a decoded image to a model's input: resize, crop, normalise and lay out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from targets.errors import InputTooLarge
from targets.images.decoding import MOST_PIXELS

MEDIAPIPE = "mediapipe"
"""A filter, beside Pillow's: bilinear, with no antialiasing and no half-pixel shift."""

_STEPS = 32  # MediaPipe rounds each position to this fraction of a pixel.


class Size(NamedTuple):
    height: int
    width: int


@dataclass(frozen=True, kw_only=True)
class Preparation:
    resize: Size | int | None
    """One number is the shorter side's, and keeps the proportions."""
    filter: str
    """MEDIAPIPE, or the name of one of Pillow's in lower case."""
    crop: Size | None = None
    """From the centre, with black around an image that is too small."""
    channels: str = "rgb"
    """Or bgr, or grey. Means and deviations are in this order."""
    scale: float = 1
    mean: Sequence[float] = (0,)
    std: Sequence[float] = (1,)
    """A value from 0 to 255 becomes (value * scale - mean) / std."""
    channels_first: bool

    @property
    def size(self) -> Size | None:
        """None if it depends on the image."""
        return self.crop or (self.resize if isinstance(self.resize, Size) else None)

    def __call__(self, image: Image.Image) -> NDArray[np.float32]:
        """A batch of one. Raises InputTooLarge."""
        if self.channels == "grey":
            image = image.convert("L")
        if self.resize:
            image = self._resized(image, self.resize)
        if self.crop:
            left, top = (image.width - self.crop.width) // 2, (image.height - self.crop.height) // 2
            image = image.crop((left, top, left + self.crop.width, top + self.crop.height))
        pixels = np.atleast_3d(np.asarray(image))[..., :: -1 if self.channels == "bgr" else 1]
        values = (pixels * float(self.scale)).astype(np.float32)
        values = (values - np.array(self.mean, np.float32)) / np.array(self.std, np.float32)
        if self.channels_first:
            values = values.transpose(2, 0, 1)
        return np.ascontiguousarray(values[None])

    def _resized(self, image: Image.Image, size: Size | int) -> Image.Image:
        if isinstance(size, int):
            longer = int(size * max(image.size) / min(image.size))
            size = Size(longer, size) if image.width <= image.height else Size(size, longer)
            if size.height * size.width > MOST_PIXELS:
                raise InputTooLarge(
                    "The image is too narrow for this model, which keeps its proportions. Crop it."
                )
        if self.filter == MEDIAPIPE:
            return Image.fromarray(_as_mediapipe(np.asarray(image), size))
        return image.resize((size.width, size.height), Image.Resampling[self.filter.upper()])


def _as_mediapipe(pixels: NDArray[Any], size: Size) -> NDArray[np.uint8]:
    for axis, length in enumerate(size):
        last = pixels.shape[axis] - 1
        positions = np.rint(np.arange(length) * ((last + 1) / length) * _STEPS).astype(np.int32)
        before, weights = np.divmod(positions, _STEPS)
        weights = weights.reshape(-1, *[1] * (pixels.ndim - axis - 1))
        first, second = (pixels.take(np.minimum(at, last), axis) for at in (before, before + 1))
        pixels = first * (_STEPS - weights) + second * weights
    return np.array((pixels + _STEPS**2 // 2) // _STEPS**2, np.uint8)
