"""Image files decode as the manual says, and the others are refused without being quoted."""

import struct
import warnings
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageFile, ImageOps

from targets.errors import InputTooLarge, InvalidInput
from targets.images.decoding import decode
from targets.images.preparation import Preparation, Size
from tools.tiny_vision import encoded, picture

FORMATS = ["PNG", "JPEG", "WEBP", "GIF", "BMP"]
PICTURE = picture()


def pixels_of(file):
    return np.asarray(decode(file))


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_turned_upright(tmp_path, kind, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    PICTURE.save(tmp_path / "photo", kind, exif=exif)
    with Image.open(tmp_path / "photo") as stored:
        expected = ImageOps.exif_transpose(stored)
    assert expected.size == (PICTURE.size[::-1] if orientation > 4 else PICTURE.size)
    np.testing.assert_array_equal(pixels_of((tmp_path / "photo").read_bytes()), expected)


def test_every_kind_of_pixel_becomes_rgb():
    grey = PICTURE.convert("L")
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 256 + 200)
    clear, palette = PICTURE.copy(), PICTURE.quantize(16)
    clear.putalpha(0)
    for file, expected in [
        (encoded(grey), grey),
        (encoded(deep), grey),
        (encoded(grey.convert("LA")), grey),
        (encoded(grey.convert("1"), "BMP"), grey.convert("1")),
        (encoded(clear), PICTURE),
        (encoded(palette, transparency=bytes(range(16))), palette),
        (encoded(palette, "GIF", transparency=0), palette),
    ]:
        np.testing.assert_array_equal(pixels_of(file), expected.convert("RGB"))
    ink = encoded(Image.new("CMYK", (8, 8), (255, 0, 0, 0)), "JPEG")
    np.testing.assert_allclose(pixels_of(ink)[0, 0], [0, 255, 255], atol=2)


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "GIF"])
def test_an_animation_gives_its_first_frame(kind):
    red, blue = (Image.new("RGB", (8, 8), colour) for colour in ("red", "blue"))
    file = encoded(red, kind, save_all=True, append_images=[blue], lossless=True)
    np.testing.assert_array_equal(pixels_of(file), red)


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("caller_pads", [False, True])
def test_a_cut_file_is_refused(monkeypatch, kind, caller_pads):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", caller_pads)
    file = encoded(PICTURE, kind)
    assert decode(file).size == PICTURE.size
    for length in (12, 40, len(file) // 2, len(file) - 8):
        with pytest.raises(InvalidInput, match=f"{kind} file that is cut short"):
            decode(file[:length])


def test_a_png_with_a_changed_byte_is_refused():
    file = bytearray(encoded(PICTURE, compress_level=0))
    file[-14] ^= 1  # In the pixels' checksum.
    with pytest.raises(InvalidInput, match="damaged"):
        decode(bytes(file))


@pytest.mark.parametrize("kind", ["TIFF", "ICO", "PPM", "EPS"])
def test_other_formats_are_refused_though_pillow_knows_them(kind):
    with pytest.raises(InvalidInput, match="not a PNG, JPEG, WebP, GIF or BMP"):
        decode(encoded(PICTURE, kind))


def claiming(kind, width, height):
    """Only the header is changed, so that decoding would find the file cut."""
    file = bytearray(encoded(PICTURE, kind))
    if kind == "PNG":
        struct.pack_into(">II", file, 16, width, height)
        struct.pack_into(">I", file, 29, zlib.crc32(file[12:29]))
    elif kind == "JPEG":
        struct.pack_into(">HH", file, file.index(b"\xff\xc0") + 5, height, width)
    else:
        struct.pack_into(*{"GIF": ("<HH", file, 6), "BMP": ("<ii", file, 18)}[kind], width, height)
    return bytes(file)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "BMP"])
@pytest.mark.parametrize("size", [(8193, 8192), (60_000, 60_000)])
def test_too_many_pixels_are_refused_from_the_header(kind, size):
    with pytest.raises(InputTooLarge, match="67,108,864 pixels"):
        decode(claiming(kind, *size))


def test_a_sliver_is_refused_before_it_is_enlarged():
    with pytest.raises(InputTooLarge, match="65,535"):
        decode(claiming("PNG", 65_536, 1))
    prepare = Preparation(resize=256, filter="bicubic", crop=Size(224, 224), channels_first=True)
    with pytest.raises(InputTooLarge, match="too narrow"):
        prepare(Image.new("RGB", (60_000, 1)))


def test_damaged_metadata_is_passed_over_without_a_warning():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for exif in (b"Exif\0\0II*\0\x08\0\0\0\x09\0private", b"Exif\0\0private"):
            assert decode(encoded(PICTURE, "JPEG", exif=exif)).size == PICTURE.size
    assert not caught
