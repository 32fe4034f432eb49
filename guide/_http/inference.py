"""The Open Inference Protocol v2, which Triton's and KServe's clients speak."""

import asyncio
import heapq
import json
import math
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Annotated, Any

from aiohttp import web
from pydantic import BaseModel, Field

from guide._errors import EmptyOrInvalidInput, ModelFileNotAvailable, Unknown
from guide._http.inference_tensors import BYTES, InferenceTensor, datatype_of
from guide._http.inference_texts import call_for, text_calls
from guide._http.methods import Methods
from guide._lifecycle.manager import Manager
from guide._lifecycle.served_model import ServedModel
from guide._version import __version__
from guide._worker.subprocesses import in_subprocess
from targets.errors import InvalidModel
from targets.inspection import describe

_JSON_LENGTH = "Inference-Header-Content-Length"
_MAX_JSON_NUMBERS = 4_000_000  # Larger tensors should travel as binary.

_Size = Annotated[int, Field(ge=0)]


class _Parameters(BaseModel):
    """Those of a request, an input and an output. None has another's name."""

    timeout: _Size = 0
    top_k: _Size = 1
    binary_data_size: _Size | None = None
    binary_data_output: bool = False
    binary_data: bool | None = None
    classification: _Size = 0


class _Output(BaseModel):
    name: str
    parameters: _Parameters = _Parameters()


class _Input(_Output):
    shape: Annotated[list[_Size], Field(max_length=32)]
    datatype: str
    data: list[Any] = []


class _Request(BaseModel):
    id: str | None = None
    parameters: _Parameters = _Parameters()
    inputs: Annotated[list[_Input], Field(min_length=1)]
    outputs: list[_Output] = []


class Inference:
    def __init__(self, methods: Methods, manager: Manager) -> None:
        self._methods = methods
        self._manager = manager

    def routes(self) -> Iterator[web.RouteDef]:
        yield web.get("/v2", self._server_metadata)
        yield web.get("/v2/health/{aspect:live|ready}", self._health)
        yield web.post("/v2/repository/index", self._index)
        for model in ("/v2/models/{name}", "/v2/models/{name}/versions/{version}"):
            yield web.get(model, self._metadata)
            yield web.get(f"{model}/ready", self._ready)
            yield web.post(f"{model}/infer", self._infer)

    async def _server_metadata(self, request: web.Request) -> web.Response:
        extensions = ["binary_tensor_data", "classification"]
        return web.json_response(
            {"name": "guide", "version": __version__, "extensions": extensions}
        )

    async def _health(self, request: web.Request) -> web.Response:
        return web.json_response({request.match_info["aspect"]: True})

    async def _index(self, request: web.Request) -> web.Response:
        return web.json_response(
            [
                {
                    "name": target["name"],
                    "version": target.get("version", ""),
                    "state": "READY" if "version" in target else "UNAVAILABLE",
                    "reason": target.get("problem", ""),
                }
                for target in (await self._methods.call("GetStatus"))["targets"]
            ]
        )

    async def _ready(self, request: web.Request) -> web.Response:
        target = await self._manager.find(request.match_info["name"])
        if target.serving is None:
            raise ModelFileNotAvailable(f"{target.name} is not ready. `guide status` says why.")
        _require_version(request, target.serving.version.name)
        return web.json_response({"name": target.name, "ready": True})

    async def _metadata(self, request: web.Request) -> web.Response:
        model = await self._serving(request)
        name, versions = request.match_info["name"], [model.version.name]
        about = {"name": name, "versions": versions, "platform": model.info.executor}
        return web.json_response(about | await self._tensors(model))

    async def _tensors(self, model: ServedModel, *, fewest: bool = False) -> dict[str, Any]:
        """Of a text model's call with the most inputs, or the `fewest`."""
        if calls := text_calls(model.info.tasks):
            return calls[0 if fewest else -1].metadata()
        folder, _ = await self._manager.context.snapshots.open(model.version.digest)
        return await asyncio.to_thread(_tensors_of, folder)

    async def _infer(self, request: web.Request) -> web.Response:
        name = request.match_info["name"]
        async with self._methods.body_of(request) as body:
            is_raw = request.headers.get(_JSON_LENGTH) == "0"
            asked, inputs = (
                await self._read_raw(request, body) if is_raw else self._read(request, body)
            )
            timeout_ms = math.ceil(asked.parameters.timeout / 1000) or None
            ask = partial(self._methods.call, target=name, timeout_ms=timeout_ms)
            model = await self._serving(request)
            calls = text_calls(model.info.tasks)
            if calls and ("run" not in model.info.tasks or inputs[0].datatype == BYTES):
                call = call_for(calls, inputs)
                parameters = call.parameters(inputs, top_k=asked.parameters.top_k)
                reply = await ask(call.task.__name__, **parameters)
                outputs = call.tensors_in(reply)
            else:
                reply = await ask("Run", inputs=[tensor.for_socket() for tensor in inputs])
                outputs = list(map(InferenceTensor.from_socket, reply["outputs"]))
        version = reply["version"]
        _require_version(request, version)
        identity = {} if asked.id is None else {"id": asked.id}
        return _respond({"model_name": name, "model_version": version} | identity, asked, outputs)

    async def _serving(self, request: web.Request) -> ServedModel:
        _, model = await self._manager.hold(request.match_info["name"])
        model.release()
        _require_version(request, model.version.name)
        return model

    async def _read_raw(
        self, request: web.Request, body: bytes
    ) -> tuple[_Request, list[InferenceTensor]]:
        """The body is the model's one input, with no JSON, and every output is binary."""
        inputs = (await self._tensors(await self._serving(request), fewest=True))["inputs"]
        if len(inputs) != 1:
            raise EmptyOrInvalidInput("A raw body suits only a model with one input. Send JSON.")
        asked = _Request.model_construct(inputs=[], parameters=_Parameters(binary_data_output=True))
        return asked, [InferenceTensor.of_raw_body(body, **inputs[0])]

    def _read(self, request: web.Request, body: bytes) -> tuple[_Request, list[InferenceTensor]]:
        stated = request.headers.get(_JSON_LENGTH, str(len(body)))
        if not (stated.isdecimal() and len(stated) < 20 and 0 < int(stated) <= len(body)):
            raise EmptyOrInvalidInput(f"Send a JSON request, with its length in {_JSON_LENGTH}.")
        at = int(stated)
        asked = self._methods.parse(_Request, body[:at], max_values=_MAX_JSON_NUMBERS)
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


def _require_version(request: web.Request, serving: str) -> None:
    if request.match_info.get("version", serving) != serving:
        raise ModelFileNotAvailable(f"Only version {serving} serves. Ask for that, or for none.")


@lru_cache(maxsize=128)
def _tensors_of(snapshot: Path) -> dict[str, object]:
    """In a process of its own, since the daemon holds no runtime and reads no model."""
    try:
        description = in_subprocess(describe)(snapshot)
    except (InvalidModel, OSError) as error:
        raise Unknown(f"The model cannot be described: {error}") from None
    return {
        side: [
            {"name": t["name"], "datatype": datatype_of(t["dtype"]), "shape": _stated(t["shape"])}
            for t in description.get(side, ())
        ]
        for side in ("inputs", "outputs")
    }


def _stated(shape: list[int] | None) -> list[int]:
    """The protocol has no way to say that the rank is unknown, and [] would mean a scalar."""
    return [-1] if shape is None else shape


def _respond(
    about: dict[str, str], asked: _Request, outputs: Sequence[InferenceTensor]
) -> web.Response:
    by_name = {tensor.name: tensor for tensor in outputs}
    described, binaries = [], []
    for wanted in asked.outputs or [_Output(name=name) for name in by_name]:
        if wanted.name not in by_name:
            raise EmptyOrInvalidInput(f"No such output. The model gives {', '.join(by_name)}.")
        tensor, is_binary = by_name[wanted.name], wanted.parameters.binary_data
        if wanted.parameters.classification:
            tensor = _best_classes(tensor, wanted.parameters.classification)
        entry: dict[str, object] = {
            "name": tensor.name,
            "datatype": tensor.datatype,
            "shape": tensor.shape,
        }
        if asked.parameters.binary_data_output if is_binary is None else is_binary:
            described.append(entry | {"parameters": {"binary_data_size": len(tensor.binary)}})
            binaries.append(tensor.binary)
        else:
            described.append(entry | {"data": tensor.values()})
    header = json.dumps(about | {"outputs": described}).encode()
    if not binaries:
        return web.Response(body=header, content_type="application/json")
    return web.Response(
        body=b"".join([header, *binaries]), headers={_JSON_LENGTH: str(len(header))}
    )


def _best_classes(tensor: InferenceTensor, count: int) -> InferenceTensor:
    """Triton's classification extension: `score:index` for the best along the last axis."""
    if tensor.datatype == BYTES or not tensor.shape or not tensor.shape[-1]:
        raise EmptyOrInvalidInput(f"The output {tensor.name} holds no scores to classify by.")
    values, width = tensor.values(), tensor.shape[-1]
    rows = (values[start : start + width] for start in range(0, len(values), width))
    ranked = (heapq.nlargest(count, enumerate(row), key=lambda pair: pair[1]) for row in rows)
    items = [f"{score:f}:{index}" for row in ranked for index, score in row]
    return InferenceTensor.of_values(
        tensor.name, BYTES, [*tensor.shape[:-1], min(count, width)], items
    )
