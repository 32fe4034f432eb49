"""The public face. It imports only the standard library until a model is loaded."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

from guide._client import calls
from guide._results import (
    BatchResult,
    ClassifyResult,
    EmbedResult,
    RerankResult,
    RunResult,
    TopicsResult,
)

if TYPE_CHECKING:
    from guide._client.tensor_calls import Inputs, Offsets
    from guide._local.responder import Responder

_NO_TARGET = ""


def load(
    path: str | os.PathLike[str],
    *,
    num_threads: int = -1,
    precision: Literal["exact", "int8", "fp16"] = "exact",
    delegate: str = "auto",
) -> "Model":
    """Load a model's file, folder or archive, or the highest good one of its numbered versions.

    The options are the daemon's settings of the same names, and a wrong one raises ValueError.
    Raises ModelFileNotAvailable if nothing is there, and ModelFileNotValid if the daemon would
    refuse it.
    """
    from guide._local.opening import open_model, settings_from

    options = {"num_threads": num_threads, "precision": precision, "delegate": delegate}
    return Model(open_model(path, settings_from(options)))


class Model:
    """What `load` returns. It answers as Client does, without a target or a timeout.

    Threads may share one, and take turns. It survives a fork, and whatever happens to the files
    that it came from. A pickle holds the model itself, and so works on another machine.
    """

    def __init__(self, responder: "Responder") -> None:
        self._responder = responder

    @property
    def version(self) -> str:
        return self._responder.version

    @property
    def digest(self) -> str:
        return self._responder.engine.digest

    @property
    def notes(self) -> list[str]:
        """Which versions were passed over, and how the model was tuned on this machine."""
        return [*self._responder.passed_over, *self._responder.engine.notes()]

    def classify(self, text: str, top_k: int | None = None) -> ClassifyResult:
        """The `top_k` best categories for `text`: 5 by default, and all of them for 0."""
        return self._call(calls.classify(_NO_TARGET, text, top_k, None))

    def classify_batch(self, texts: Iterable[str], top_k: int | None = None) -> BatchResult:
        """Classify many texts. A bad text fails only its own outcome."""
        return self._call(calls.classify_batch(_NO_TARGET, texts, top_k, None))

    def embed(self, texts: Iterable[str]) -> EmbedResult:
        return self._call(calls.embed(_NO_TARGET, texts, None))

    def rerank(self, query: str, texts: Iterable[str]) -> RerankResult:
        """How relevant each text is to `query`."""
        return self._call(calls.rerank(_NO_TARGET, query, texts, None))

    def run(
        self, inputs: "Inputs", *, signature: str | None = None, lod: "Offsets | None" = None
    ) -> RunResult:
        """Run the model on numpy arrays: a dict by name, a list by position, or a single array."""
        from guide._client import tensor_calls

        return self._call(tensor_calls.run(_NO_TARGET, inputs, signature, lod, None))

    def get_topics(self, hosts: Iterable[str]) -> TopicsResult:
        """The topics that Chrome would give each host, if this is its Topics model."""
        return self._call(calls.get_topics(hosts, None))

    def __repr__(self) -> str:
        return f"<guide.Model {self._responder.engine.name}, version {self.version}>"

    def _call(self, call: calls.Call[calls.Result]) -> calls.Result:
        return call.read(self._responder.reply_to(call.method, call.parameters))
