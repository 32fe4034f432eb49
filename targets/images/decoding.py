"""An image file's bytes into upright RGB pixels.

Pillow's errors and warnings quote the file, so none is passed on. None of its global settings is
changed or relied on, since under `guide.load` they are the caller's.
"""

import io
import re
import warnings
from contextlib import suppress

import numpy as np
from PIL import ExifTags, Image, ImageFile
from PIL.BmpImagePlugin import BmpImageFile
from PIL.GifImagePlugin import GifImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.WebPImagePlugin import WebPImageFile

from targets.errors import InputTooLarge, InvalidInput

MOST_PIXELS = 8192 * 8192
LONGEST_SIDE = 65_535

# `Image.open` would try every format that the process has imported.
_FORMATS: dict[bytes, type[ImageFile.ImageFile]] = {
    rb"\x89PNG\r\n\x1a\n": PngImageFile,
    rb"\xff\xd8\xff": JpegImageFile,
    rb"(?s)RIFF....WEBP": WebPImageFile,
    rb"GIF8[79]a": GifImageFile,
    rb"BM": BmpImageFile,
}
_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
"""By EXIF orientation."""


class _ReadPastEnd(Exception):
    pass


class _WholeFile(io.BytesIO):
    """At the end of a cut file Pillow may pad the picture, if its caller has told it to."""

    def read(self, size: int | None = -1, /) -> bytes:
        if not (data := super().read(size)) and size:
            raise _ReadPastEnd
        return data


def decode(file: bytes) -> Image.Image:
    """The first frame, without its alpha. Raises InvalidInput, or InputTooLarge from the header."""
    kind = next((kind for start, kind in _FORMATS.items() if re.match(start, file)), None)
    if kind is None:
        raise InvalidInput(
            "The image is not a PNG, JPEG, WebP, GIF or BMP file. Convert it to one of those."
        )
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"PIL\.")
            return _read(kind, file)
    except (InputTooLarge, MemoryError):
        raise
    except Image.DecompressionBombError:  # A GIF's first frame is measured as it is opened.
        raise _too_large() from None
    except Exception:  # Pillow's parsers have no error class of their own.
        raise InvalidInput(
            f"The image is a {kind.format} file that is cut short or damaged. Send the whole file."
        ) from None


def _read(kind: type[ImageFile.ImageFile], file: bytes) -> Image.Image:
    stored = kind(_WholeFile(file))
    if stored.width * stored.height > MOST_PIXELS or max(stored.size) > LONGEST_SIDE:
        raise _too_large()
    if kind is PngImageFile:
        kind(_WholeFile(file)).verify()  # Decoding passes over the checksums of the pixels.
    stored.load()
    image: Image.Image = stored
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip to white.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.mode != "RGB":
        image = image.convert("RGB")
    turn = _turn_to_upright(stored)
    return image if turn is None else image.transpose(turn)


def _turn_to_upright(image: Image.Image) -> Image.Transpose | None:
    with suppress(Exception):  # Viewers show a picture with damaged metadata as it is stored.
        return _TO_UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return None


def _too_large() -> InputTooLarge:
    return InputTooLarge(
        f"The image has over {MOST_PIXELS:,} pixels, or a side of over {LONGEST_SIDE:,}. "
        "Scale it down first."
    )
