"""libtextclassifier's softmax, which trades precision for speed. Its answers are matched."""

import numpy as np

from targets.memory_image.network import Floats

_CUTOFF = np.array(-16, np.float32)
_STEPS_PER_OCTAVE = 128
_STEPS_DOWN_PER_UNIT = np.array(-np.float32(np.log2(np.e)) * _STEPS_PER_OCTAVE)


def _coarse_exponentials() -> Floats:
    """Entry n is the original's value for 2 ** (-n / 128)."""
    count = int(_CUTOFF * _STEPS_DOWN_PER_UNIT) + 2
    octaves, steps = np.divmod(-np.arange(count), _STEPS_PER_OCTAVE)
    mantissas = np.floor(2 ** (23 + steps / _STEPS_PER_OCTAVE))
    return np.asarray(np.ldexp(mantissas, octaves - 23), np.float32)


_EXPONENTIALS = _coarse_exponentials()


def probabilities(logits: Floats) -> Floats:
    """The original's softmax, whose exponential has steps of 0.54 %. Overflow gives NaN."""
    largest = np.maximum.reduce(logits, 1, keepdims=True)
    # The original never shifts logits upwards, and so divides by zero when all are past the cutoff.
    if not min(largest.ravel().tolist(), default=0) >= 0:
        largest = np.where(largest < _CUTOFF, largest, np.maximum(largest, 0))
    shifted = logits - largest
    steps = np.rint(shifted * _STEPS_DOWN_PER_UNIT).astype(np.intp)
    powers: Floats = _EXPONENTIALS.take(steps, mode="clip")
    powers *= shifted >= _CUTOFF
    powers /= np.add.reduce(powers, 1, keepdims=True)
    return powers
