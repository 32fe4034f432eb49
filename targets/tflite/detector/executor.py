"""Serves a detector through Classify: each text's scores are the mean of its windows'."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from targets.embedding_networks import Judge, keep_working_memory
from targets.executor import (
    Capabilities,
    Classification,
    Executor,
    Features,
    LoadOptions,
    Window,
    counted,
)
from targets.tflite.classifier import choose_labels
from targets.tflite.detector.layers import Floats
from targets.tflite.detector.model import read_detector
from targets.tflite.detector.ngrams import NGramHasher
from targets.tflite.format.model_file import ModelFile

_WINDOWS_AT_ONCE = 512
_FLOATS_AT_ONCE = 1 << 19
"""Of table rows. More would leave the CPU's cache, and fewer pay too often for calling numpy."""


class DetectorExecutor(Executor):
    name = "LanguageDetectorExecutor"

    def __init__(self, model: ModelFile, options: LoadOptions) -> None:
        self._file = model.file
        self._detector = detector = read_detector(memoryview(model.file.map()), model.metadata)
        self._hasher = NGramHasher(detector.ngrams, detector.dialect)
        widths = detector.network.width, 16 * len(detector.ngrams.lengths)
        self._positions_at_once = _FLOATS_AT_ONCE // max(widths)
        keep_working_memory()

        classes, place = detector.network.classes, detector.scores_output
        labels = choose_labels(model, place, classes, options)
        if options.labels is None and (own := detector.labels(labels)):
            labels = counted(own, classes, "its graph")
        unknown = {at: np.inf for at, label in enumerate(labels or ()) if label == "unknown"}
        self._judge = Judge(labels, classes, detector.threshold, unknown)
        self.notes = self._judge.notes
        self._most_read = None if detector.dialect.reads_all else detector.ngrams.most_characters
        if (most := self._most_read) is not None:
            self.features = Features(window=Window(len, most, most))

    @property
    def capabilities(self) -> Capabilities:
        return {"classify": self.classify}

    def classify(self, texts: Sequence[str]) -> list[Classification]:
        self._file.check()
        truncated = [False] * len(texts)
        totals = np.zeros((len(texts), self._detector.network.classes))
        counts = np.zeros((len(texts), 1))
        stream = self._windows(texts, truncated)
        while group := list(islice(stream, _WINDOWS_AT_ONCE)):
            owners, windows = zip(*group, strict=True)
            first = owners[0]
            shares = np.bincount(np.array(owners) - first)
            scores = self._scores(windows)
            if len(shares) < len(scores):
                scores = np.add.reduceat(scores, shares.cumsum() - shares, dtype=np.float64)
            totals[first : first + len(shares)] += scores
            counts[first : first + len(shares), 0] += shares
        results = self._judge((totals / counts).astype(np.float32), truncated)
        # The network names a language even for digits alone, and often above its threshold.
        for result, text in zip(results, texts, strict=True):
            result.unreliable |= not any(map(str.isalpha, text[: self._most_read]))
        return results

    def _windows(self, texts: Sequence[str], truncated: list[bool]) -> Iterator[tuple[int, str]]:
        """Each with its text's place. A text that is cut is marked in `truncated`."""
        windows, most = self._detector.dialect.windows, self._detector.ngrams.most_characters
        for place, text in enumerate(texts):
            for window, is_cut in windows(text, most):
                truncated[place] |= is_cut
                yield place, window

    def _scores(self, windows: Sequence[str]) -> Floats:
        network = self._detector.network
        counts = np.array([len(window) + 2 for window in windows])
        means = np.empty((len(windows), network.width), np.float32)
        with np.errstate(all="ignore"):  # Overflow gives NaN, which the caller is told of.
            for places in self._of_like_length(counts):
                chosen, sizes = [windows[place] for place in places.tolist()], counts[places]
                means[places] = network.embed(self._hasher(chosen, sizes), sizes)
            return network.scores(means)

    def _of_like_length(self, counts: NDArray[np.intp]) -> Iterator[NDArray[np.intp]]:
        """Groups of windows, each of which is padded to its longest."""
        places = (-counts).argsort()
        while len(places):
            size = max(self._positions_at_once // counts[places[0]], 1)
            yield places[:size]
            places = places[size:]
