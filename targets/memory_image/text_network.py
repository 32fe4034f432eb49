"""From texts to logits, a whole batch at a time."""

from collections.abc import Iterator, Sequence

import numpy as np

from targets.memory_image.features import Extractor, Features
from targets.memory_image.network import Floats, Network
from targets.memory_image.task import Task
from targets.memory_image.tokens import TOKENISERS, Batch, lay_out

# In characters. Longer windows leave the CPU's cache, and numpy buffers the rows of shorter ones.
_WINDOW = 8192
_WORKING_BYTES = 8 << 20
_GROUP_CHARACTERS = 1 << 16
_GROUP_TEXTS = 512


class TextNetwork:
    def __init__(self, network: Network, task: Task) -> None:
        self.network = network
        self.task = task
        self.extract = Extractor(task.functions)
        _keep_working_memory()
        self._widths = np.array([table.width for table in network.slots])

    def lay_out(self, texts: Sequence[str]) -> Batch:
        return lay_out(texts, TOKENISERS[self.task.tokeniser])

    def logits(self, batch: Batch) -> Floats:
        parts = [self.sum_blocks(self.extract(part)) for part in batch.characters.windows(_WINDOW)]
        sums, counts = (
            parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        )
        means, _ = self.average(batch, sums, counts)
        return self.network.logits(means)

    def sum_blocks(self, features: Features) -> tuple[Floats, Floats]:
        """For each block: every slot's sum of rows, side by side, and how many rows each has."""
        weights = features.is_present.astype(np.float32)
        return self.network.embed(features.ids, weights), np.einsum("sbc->bs", weights)

    def average(self, batch: Batch, sums: Floats, counts: Floats) -> tuple[Floats, Floats]:
        """For each text: the first layer's inputs, and what each slot's sum was divided by."""
        first_blocks = np.array(batch.first_blocks)
        divisors = np.maximum(np.add.reduceat(counts, first_blocks), 1)
        means: Floats = np.add.reduceat(sums, first_blocks)
        means /= divisors.repeat(self._widths, axis=1)
        return means, divisors


def _keep_working_memory() -> None:
    """glibc hands freed pages back once they pass twice the largest block that it has ever freed.

    Without this untouched block, every window would fault all of its arrays in again.
    """
    np.empty(_WORKING_BYTES, np.uint8)


def in_groups(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    """Runs of texts that are worth laying out together, which bounds a long batch's memory."""
    start = characters = 0
    for stop, text in enumerate(texts, 1):
        characters += len(text)
        if characters >= _GROUP_CHARACTERS or stop - start == _GROUP_TEXTS or stop == len(texts):
            yield texts[start:stop]
            start, characters = stop, 0
