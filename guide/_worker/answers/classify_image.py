"""ClassifyImage: takes each file out of its base64, and encodes its best categories."""

import binascii
from collections.abc import Sequence

import numpy as np

from guide._errors import EmptyOrInvalidInput, LimitExceeded, Unknown
from guide._worker.answers import LoadedModel
from guide._worker.answers.classify import encode_with_own_labels
from targets.errors import InputTooLarge


def answer(model: LoadedModel, images: Sequence[str], *, top_k: int) -> list[bytes]:
    return [_answer_one(model, _file_in(image), top_k) for image in images]


def probe(model: LoadedModel) -> None:
    """Nothing is left to try: an image classifier finds its classes by scoring a made-up image."""


def _answer_one(model: LoadedModel, file: bytes, top_k: int) -> bytes:
    try:
        result = model.capabilities["classify_image"](file)
    except InputTooLarge as error:
        raise LimitExceeded(str(error)) from None
    if not np.isfinite(result.scores).all():
        raise Unknown("The model gave a score that is not a number. Report it to its publisher.")
    return encode_with_own_labels(result, top_k)


def _file_in(image: str) -> bytes:
    try:
        # The `base64` command breaks its lines.
        return binascii.a2b_base64(image.replace("\n", "").replace("\r", ""), strict_mode=True)
    except ValueError:
        raise EmptyOrInvalidInput(
            "The image is not base64. Send the file's bytes in the standard alphabet, with "
            "padding. From Python, give bytes or a pathlib.Path."
        ) from None
