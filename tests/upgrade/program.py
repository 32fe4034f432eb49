"""A user's program, which knows only the public API, and so runs under every release.

Usage: python program.py FUNCTION [ARGUMENT...], in the folder of the models. It prints JSON.
"""

import asyncio
import dataclasses
import inspect
import json
import pickle
import select
import sys
import uuid
from operator import methodcaller as call
from pathlib import Path

import numpy as np

import guide
from guide.paddle import LightPredictor

TEXTS = ["the news is good", "Ünïcödé 日本語", "one more word " * 100]
ROWS = np.arange(4, dtype=np.float32).reshape(2, 2)
HOSTS = ["www.news.com", "hello.org"]

DAEMON_CALLS = {
    "classify": call("classify", "pinned", TEXTS[0], 1, timeout_ms=60_000),
    "classify, built in": call("classify", "language", "Ceci est une phrase."),
    "classify, trained": call("classify", "trained", "a free prize"),
    "classify_batch": call("classify_batch", "page_topics_v2", ["", *TEXTS], top_k=0),
    "embed": call("embed", "embedder", TEXTS),
    "rerank": call("rerank", "reranker", "news", TEXTS),
    "run": call("run", "onnx", {"x": ROWS}),
    "run, with offsets": call("run", "paddle", [ROWS], lod={0: [[0, 1, 2]]}),
    "get_topics": call("get_topics", HOSTS),
}
FAILING_CALLS = {
    "ModelFileNotAvailable": call("classify", "absent", "a"),
    "ModelFileNotValid": call("classify", "broken", "a"),
    "EmptyOrInvalidInput": call("classify", "pinned", ""),
    "UnsupportedTask": call("embed", "pinned", ["a"]),
    "LimitExceeded": call("classify_batch", "pinned", ["a"] * 2001),
    "Cancelled": call("classify_batch", "trained", TEXTS[-1:] * 2000, timeout_ms=1),
}
MODEL_CALLS = {
    "topics.tflite": call("get_topics", HOSTS),
    "trained.model": call("classify_batch", TEXTS),
    "signed.crx3": call("classify", TEXTS[0]),
    "embedder": call("embed", TEXTS),
    "reranker": call("rerank", "news", TEXTS),
    "product.onnx": call("run", ROWS),
    "paddle": call("run", ROWS),
}


def plain(value):
    """Whatever `guide` returns or raises, for JSON. An error's words are free to change."""
    if isinstance(value, guide.GuideError):
        return {"raised": type(value).__name__, "has_message": bool(value.message)}
    if isinstance(value, np.ndarray):
        return {"dtype": str(value.dtype), "values": value.tolist()}
    fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, guide.Outcome):
        fields["message"] = bool(value.message)
    return {"type": type(value).__name__} | fields


def use_client(name):
    return asyncio.run(_use(getattr(guide, name)(start=False)))


async def _use(client):
    async def outcome(make_call):
        try:
            result = make_call(client)
            return await result if inspect.isawaitable(result) else result
        except guide.GuideError as error:
            return error

    def facts(target):
        return [target.version, target.digest, target.executor, target.tasks]

    found = {name: await outcome(each) for name, each in (DAEMON_CALLS | FAILING_CALLS).items()}
    found["add"] = facts(await outcome(call("add", f"added_{uuid.uuid4().hex}", "first.tflite")))
    targets = (await outcome(call("get_status"))).targets
    found["get_status"] = {t.name: facts(t) for t in targets if not t.name.startswith("added")}
    changes = client.watch()
    while True:
        target = await anext(changes) if inspect.isasyncgen(changes) else next(changes)
        if target.name == "pinned":
            return found | {"watch": facts(target)}


def keep_calling():
    """Until its input ends. A failed call ends it with a traceback."""
    versions = {"pinned": set(), "rolled_back": set(), "trained": set()}
    with guide.Client(start=False) as client:
        for target in versions:
            client.classify(target, "load")
        print("calling", flush=True)
        while not select.select([sys.stdin], [], [], 0.005)[0]:
            for target, seen in versions.items():
                seen.add(client.classify(target, "a").version)
    return {target: sorted(seen) for target, seen in versions.items()}


def load():
    return {name: ask(guide.load(name)) for name, ask in MODEL_CALLS.items()}


def predict():
    predictor = LightPredictor("paddle")
    predictor.get_input(0).from_numpy(ROWS)
    predictor.run()
    return predictor.get_output(0).numpy()


def pickle_models():
    for name in MODEL_CALLS:
        model, buffers = guide.load(name), []
        Path(f"{name}.4").write_bytes(pickle.dumps(model, 4))
        Path(f"{name}.5").write_bytes(pickle.dumps(model, 5))
        stream = pickle.dumps(model, 5, buffer_callback=buffers.append)
        Path(f"{name}.out-of-band").write_bytes(pickle.dumps((stream, list(map(bytes, buffers)))))


def unpickle_models(form):
    def model(name):
        loaded = pickle.loads(Path(f"{name}.{form}").read_bytes())
        return pickle.loads(loaded[0], buffers=loaded[1]) if form == "out-of-band" else loaded

    return {name: ask(model(name)) for name, ask in MODEL_CALLS.items()}


def pickle_results():
    """Gives the name of every public type that must be among them."""
    public = {name: getattr(guide, name) for name in guide.__all__}
    errors = [guide.GuideError, *guide.GuideError.__subclasses__()]
    with guide.Client(start=False) as client:
        results = [ask(client) for ask in DAEMON_CALLS.values()] + [client.get_status()]
    results += [error("A message.") for error in errors if error in public.values()]
    Path("results.pickle").write_bytes(pickle.dumps(results))
    return [name for name, each in public.items() if dataclasses.is_dataclass(each)]


def unpickle_results():
    return pickle.loads(Path("results.pickle").read_bytes())


if __name__ == "__main__":
    function, *arguments = sys.argv[1:]
    print(json.dumps(globals()[function](*arguments), default=plain))
