"""What every JSON body has in common: null is as good as absent, and nothing is dropped unsaid."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from guide._errors import EmptyOrInvalidInput

_MOST_NAMED, _MAX_NAME_LENGTH = 20, 100
# These ask for another answer, so they are refused wherever they are not read.
_ADVICE = {
    "classification": "Give it among the parameters of an output.",
    "dimensions": "Only /v1/embeddings takes it.",
    "prompt_name": "Only /v1/embeddings takes it.",
    "sequence_id": "No model keeps state from one call to the next.",
    "shared_memory_region": "Send and receive tensors in the body.",
    "signature": "Call Run on the socket to choose one.",
    "top_k": "Give it among the parameters of an inference request.",
}


class Members(BaseModel):
    """A JSON object. Clients send members of their own, such as tags, so it may have more."""

    model_config = ConfigDict(extra="allow")

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        if isinstance(given, dict) and None in given.values():
            return {name: value for name, value in given.items() if value is not None}
        return given


def unread_in(*objects: Members) -> list[str]:
    """The names that the reply must say were ignored. Raises for one that may not be."""
    unread = [member for each in objects for member in (each.model_extra or {}).items()]
    for name, value in unread:
        if value and name in _ADVICE:
            raise EmptyOrInvalidInput(f"{name} is not supported here. {_ADVICE[name]}")
    return sorted({name[:_MAX_NAME_LENGTH] for name, _ in unread})[:_MOST_NAMED]
