"""The requests and responses of the Open Inference Protocol, with its binary extension."""

import json
from collections.abc import Callable, Sequence
from typing import Annotated, Any, NamedTuple

from aiohttp import web
from pydantic import Field

from guide._errors import EmptyOrInvalidInput
from guide._http.inference_tensors import InferenceTensor
from guide._http.methods import Methods
from guide._http.requests import Members, unread_in

JSON_LENGTH = "Inference-Header-Content-Length"
_MAX_JSON_NUMBERS = 4_000_000  # Larger tensors should travel as binary.

_Size = Annotated[int, Field(ge=0)]


class _OutputParameters(Members):
    binary_data: bool | None = None
    classification: _Size = 0


class _Output(Members):
    name: str
    parameters: _OutputParameters = _OutputParameters()


class _InputParameters(Members):
    binary_data_size: _Size | None = None


class _Input(Members):
    name: str
    parameters: _InputParameters = _InputParameters()
    shape: Annotated[list[_Size], Field(max_length=32)]
    datatype: str
    data: list[Any] = Field(default_factory=list)


class _Parameters(Members):
    timeout: _Size = 0
    top_k: _Size = 1
    long_text: str | None = None
    digest: str | None = None
    binary_data_output: bool = False


class InferRequest(Members):
    id: str | None = None
    parameters: _Parameters = _Parameters()
    inputs: Annotated[list[_Input], Field(min_length=1)]
    outputs: list[_Output] = Field(default_factory=list)

    @property
    def most_classes(self) -> int:
        return max((output.parameters.classification for output in self.outputs), default=0)

    def unread(self) -> list[str]:
        parts: list[InferRequest | _Input | _Output] = [self, *self.inputs, *self.outputs]
        return unread_in(*parts, *(part.parameters for part in parts))


class IndexRequest(Members):
    ready: bool = False


class Answer(NamedTuple):
    version: str
    outputs: Sequence[InferenceTensor]
    classes_of: Callable[[InferenceTensor, int], InferenceTensor]
    """So many of an output's best classes."""
    truncated: Sequence[int] = ()
    """The positions of the texts that were cut."""


RAW_REQUEST = InferRequest.model_construct(
    inputs=[], parameters=_Parameters(binary_data_output=True)
)
"""What a body with no JSON stands for."""


def read_request(
    methods: Methods, request: web.Request, body: bytes
) -> tuple[InferRequest, list[InferenceTensor]]:
    stated = request.headers.get(JSON_LENGTH, str(len(body)))
    if not (stated.isdecimal() and len(stated) < 20 and 0 < int(stated) <= len(body)):
        raise EmptyOrInvalidInput(f"Send a JSON request, with its length in {JSON_LENGTH}.")
    at = int(stated)
    asked = methods.parse(InferRequest, body[:at], max_values=_MAX_JSON_NUMBERS)
    tensors = []
    for given in asked.inputs:
        if (size := given.parameters.binary_data_size) is None:
            tensors.append(
                InferenceTensor.of_values(given.name, given.datatype, given.shape, given.data)
            )
        else:
            tensors.append(
                InferenceTensor(given.name, given.datatype, given.shape, body[at : at + size])
            )
            at += size
    if at != len(body):
        raise EmptyOrInvalidInput("The inputs' binary_data_size do not add up to the body's.")
    return asked, tensors


def respond(name: str, asked: InferRequest, answer: Answer, ignored: Sequence[str]) -> web.Response:
    about: dict[str, object] = {"model_name": name, "model_version": answer.version}
    if asked.id is not None:
        about["id"] = asked.id
    # The protocol's parameters cannot be lists.
    remarks = {"ignored": ", ".join(ignored), "truncated": ", ".join(map(str, answer.truncated))}
    if any(remarks.values()):
        about["parameters"] = {key: remark for key, remark in remarks.items() if remark}
    by_name = {tensor.name: tensor for tensor in answer.outputs}
    described, binaries = [], []
    for wanted in asked.outputs or [_Output(name=each) for each in by_name]:
        if wanted.name not in by_name:
            raise EmptyOrInvalidInput(f"No such output. The model gives {', '.join(by_name)}.")
        tensor, is_binary = by_name[wanted.name], wanted.parameters.binary_data
        if wanted.parameters.classification:
            tensor = answer.classes_of(tensor, wanted.parameters.classification)
        entry: dict[str, object] = {
            "name": tensor.name,
            "datatype": tensor.datatype,
            "shape": tensor.shape,
        }
        if asked.parameters.binary_data_output if is_binary is None else is_binary:
            described.append(entry | {"parameters": {"binary_data_size": len(tensor.binary)}})
            binaries.append(tensor.binary)
        else:
            described.append(entry | {"data": tensor.json_values()})
    header = json.dumps(about | {"outputs": described}).encode()
    if not binaries:
        return web.Response(body=header, content_type="application/json")
    return web.Response(body=b"".join([header, *binaries]), headers={JSON_LENGTH: str(len(header))})
