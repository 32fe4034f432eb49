"""Chrome's and MediaPipe's language detectors, whose custom operators LiteRT cannot run."""

from targets.flatbuffer import DamagedFlatbuffer, FlatbufferTable

NGRAM_HASH = "NGramHash"


def recognise(data: bytes | memoryview) -> bool:
    """Whether the main graph hashes n-grams. A piece cut out of one may only list the operator."""
    try:
        root = FlatbufferTable.root(data)
        codes = {index for index, code in enumerate(root.tables(1)) if code.text(1) == NGRAM_HASH}
        main = root.tables(2)[:1] if codes else []
        return any(each.number(0, "I") in codes for graph in main for each in graph.tables(3))
    except DamagedFlatbuffer:
        return False
