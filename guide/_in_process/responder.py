"""Stands where the daemon would: a client's call goes in, and its reply's parameters come out."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from guide._client.calls import Parameters
from guide._errors import EmptyOrInvalidInput, GuideError, LimitExceeded, error_named
from guide._in_process.engine import Engine
from guide._settings.model import Limits

_DEFAULT_TOP_K = 5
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
    if fault := _fault_in(query):
        raise type(fault)(f"query: {fault.message}")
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
    rows = engine.answer("topics", _all_fit(given, "hosts"))
    topics, sources, names = ([row[column] for row in rows] for column in range(3))
    is_named = names and None not in names
    return {"topics": topics, "sources": sources, "names": names if is_named else None}


_METHODS = {
    "Classify": _classify,
    "ClassifyBatch": _classify_batch,
    "Embed": _embed,
    "Rerank": _rerank,
    "Run": _run,
    "GetTopics": _get_topics,
}


def _outcomes(engine: Engine, texts: list[str], top_k: Any) -> list[Parameters]:
    top_k = _DEFAULT_TOP_K if top_k is None else top_k
    if isinstance(top_k, bool) or not isinstance(top_k, Integral) or int(top_k) < 0:
        raise _mistyped("top_k")
    engine.require("classify")
    faults = [_fault_in(text) for text in texts]
    fit = [text for text, fault in zip(texts, faults, strict=True) if fault is None]
    answers = iter(engine.answer("classify", fit, top_k=int(top_k)))
    return [
        {"error": type(fault).__name__, "message": fault.message} if fault else next(answers)
        for fault in faults
    ]


def _all_fit(given: Parameters, parameter: str) -> list[str]:
    """For calls whose answer has no place for one text's failure."""
    texts: list[str] = given[parameter]
    _require_strings(texts, parameter)
    for index, fault in enumerate(map(_fault_in, texts)):
        if fault:
            raise type(fault)(f"{parameter}[{index}]: {fault.message}")
    return texts


def _fault_in(text: str) -> GuideError | None:
    """Why no model may see a text."""
    try:
        size = len(text) if text.isascii() else len(text.encode())
    except UnicodeEncodeError as error:
        return EmptyOrInvalidInput(
            f"Character {error.start + 1} of the text is a lone surrogate, or a byte that is "
            "not UTF-8. Send valid Unicode."
        )
    if size == 0:
        return EmptyOrInvalidInput("The text is empty. Send at least one character.")
    if size > _MAX_TEXT_BYTES:
        return LimitExceeded(f"The text is longer than {_MAX_TEXT_BYTES:,} bytes. Send its start.")
    return None


def _require_strings(values: Sequence[object], parameter: str) -> None:
    if not all(isinstance(value, str) for value in values):
        raise _mistyped(parameter)


def _mistyped(parameter: str) -> GuideError:
    return EmptyOrInvalidInput(f"`{parameter}` is missing, of the wrong type or out of range.")
