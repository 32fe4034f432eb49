"""OpenAI's `/v1/embeddings`. Its `model` is a target."""

import base64
import struct
from typing import Any, Literal

from aiohttp import web

from guide._errors import EmptyOrInvalidInput
from guide._http.methods import Methods
from guide._http.requests import Members, unread_in


class _Request(Members):
    model: str
    input: str | list[Any]
    encoding_format: Literal["float", "base64"] = "float"
    dimensions: int | None = None


def routes(methods: Methods) -> list[web.RouteDef]:
    async def create(request: web.Request) -> web.Response:
        async with methods.body_of(request) as body:
            asked = methods.parse(_Request, body)
            unread = unread_in(asked)
            texts = [asked.input] if isinstance(asked.input, str) else asked.input
            if not all(isinstance(text, str) for text in texts):
                raise EmptyOrInvalidInput("Send texts, not token ids: each model has its own.")
            rows = (await methods.call("Embed", target=asked.model, texts=texts))["embeddings"]
        if rows and asked.dimensions not in (None, len(rows[0])):
            raise EmptyOrInvalidInput(
                f"dimensions must be the model's own, {len(rows[0])}. Leave it out."
            )
        encode = _as_base64 if asked.encoding_format == "base64" else list
        data = [
            {"object": "embedding", "embedding": encode(row), "index": index}
            for index, row in enumerate(rows)
        ]
        # Clients require it, and nothing is billed.
        usage = {"prompt_tokens": 0, "total_tokens": 0}
        reply = {"object": "list", "data": data, "model": asked.model, "usage": usage}
        return web.json_response(reply | ({"ignored": unread} if unread else {}))

    return [web.post("/v1/embeddings", create)]


def _as_base64(row: list[float]) -> str:
    return base64.b64encode(struct.pack(f"<{len(row)}f", *row)).decode()
