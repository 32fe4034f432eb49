"""Stands where the daemon would: a client's call goes in, and its reply's parameters come out."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from guide._client.calls import Parameters, mistyped
from guide._errors import GuideError, error_named
from guide._local.engine import Engine
from guide._settings.model import Limits
from guide._texts import (
    DEFAULT_TOP_K,
    failed_outcome,
    first_of,
    measure,
    measure_all,
    placed,
    topics_by_column,
    without,
)

_MAX_TEXT_BYTES = Limits().max_text_bytes


@dataclass(frozen=True, kw_only=True)
class Responder:
    engine: Engine
    version: str
    passed_over: Sequence[str]

    def reply_to(self, method: str, given: Parameters) -> Parameters:
        reply = _METHODS[method.rpartition(".")[2]](self.engine, given)
        return {"version": self.version, "digest": self.engine.digest, **reply}


def _classify(engine: Engine, given: Parameters) -> Parameters:
    _require_strings([given["text"]], "text")
    (outcome,) = _outcomes(engine, [given["text"]], given["top_k"])
    if "error" in outcome:
        raise error_named(outcome["error"], outcome["message"])
    return outcome


def _classify_batch(engine: Engine, given: Parameters) -> Parameters:
    _require_strings(given["texts"], "texts")
    return {"outcomes": _outcomes(engine, given["texts"], given["top_k"])}


def _embed(engine: Engine, given: Parameters) -> Parameters:
    engine.require("embed")
    return {"embeddings": engine.answer("embed", _all_fit(given, "texts"))}


def _rerank(engine: Engine, given: Parameters) -> Parameters:
    engine.require("rerank")
    _require_strings([query := given["query"]], "query")
    if isinstance(fault := measure(query, _MAX_TEXT_BYTES, None), GuideError):
        raise placed(fault, "query")
    return {"scores": engine.answer("rerank", _all_fit(given, "texts"), query=query)}


def _run(engine: Engine, given: Parameters) -> Parameters:
    engine.require("run")
    if (signature := given["signature"]) is not None:
        _require_strings([signature], "signature")
    inputs = [{"name": None, "lod": None} | tensor for tensor in given["inputs"]]
    (outputs,) = engine.answer("run", [inputs], signature=signature)
    return {"outputs": outputs}


def _get_topics(engine: Engine, given: Parameters) -> Parameters:
    engine.require("classify")
    return topics_by_column(engine.answer("topics", _all_fit(given, "hosts")))


_METHODS = {
    "Classify": _classify,
    "ClassifyBatch": _classify_batch,
    "Embed": _embed,
    "Rerank": _rerank,
    "Run": _run,
    "GetTopics": _get_topics,
}


def _outcomes(engine: Engine, texts: list[str], top_k: Any) -> list[Parameters]:
    top_k = DEFAULT_TOP_K if top_k is None else top_k
    if isinstance(top_k, bool) or not isinstance(top_k, Integral) or int(top_k) < 0:
        raise mistyped("top_k", top_k)
    engine.require("classify")
    _, faults = measure_all(texts, _MAX_TEXT_BYTES, None)
    outcomes = engine.answer("classify", without(texts, faults), top_k=int(top_k))
    for place, fault in faults.items():
        outcomes.insert(place, failed_outcome(fault))
    return outcomes


def _all_fit(given: Parameters, parameter: str) -> list[str]:
    texts: list[str] = given[parameter]
    _require_strings(texts, parameter)
    if faults := measure_all(texts, _MAX_TEXT_BYTES, None)[1]:
        raise first_of(faults, parameter)
    return texts


def _require_strings(values: Sequence[object], parameter: str) -> None:
    if not all(isinstance(value, str) for value in values):
        raise mistyped(parameter, values)
