"""`/metrics` for Prometheus, counted from the same spans as the trace."""

from collections.abc import Sequence

from aiohttp import web
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest

from guide._trace import Span, Trace
from guide._wording import printable

_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_SECONDS = [scale * 10.0**power for power in range(-4, 2) for scale in (1, 2.5, 5)]
_BYTES = [4**power for power in range(2, 14)]
_DELIVERY_RESULTS = {"ModelFileNotValid": "refused", "ModelFileNotAvailable": "waiting"}


class Metrics:
    def __init__(self, trace: Trace) -> None:
        self._registry = registry = CollectorRegistry()

        def counter(name: str, meaning: str, label: str) -> Counter:
            return Counter(f"guide_{name}", meaning, ["target", label], registry=registry)

        def histogram(name: str, meaning: str, buckets: Sequence[float]) -> Histogram:
            return Histogram(
                f"guide_{name}", meaning, ["target"], registry=registry, buckets=buckets
            )

        self._executions = counter("executions", "Calls that reached a model", "status")
        self._loads = counter("loads", "Workers started", "status")
        self._deliveries = counter("deliveries", "Verdicts on deliveries", "result")
        self._latency = histogram("execution_seconds", "From first slice to last", _SECONDS)
        self._queueing = histogram("queue_seconds", "From arrival to first slice", _SECONDS)
        self._lengths = histogram("input_bytes", "Input length, summed over a batch", _BYTES)
        self._trace = trace
        for span in trace.spans:
            self._count(span)
        trace.listeners.append(self._count)

    def close(self) -> None:
        self._trace.listeners.remove(self._count)

    async def scrape(self, request: web.Request) -> web.Response:
        body = generate_latest(self._registry)
        return web.Response(body=body, headers={"Content-Type": _CONTENT_TYPE})

    def _count(self, span: Span) -> None:
        target, status = printable(span.args["target"]), span.args.get("status", "")
        seconds = (span.end - span.start) / 1e6
        if span.worker_pid is not None:
            self._executions.labels(target, status).inc()
            self._latency.labels(target).observe(seconds)
            self._lengths.labels(target).observe(span.args["input_length"])
        elif span.name == "Queue":
            self._queueing.labels(target).observe(seconds)
        elif span.name == "Load":
            self._loads.labels(target, status).inc()
        is_trial = span.args.get("trial", False)
        if is_trial and status == "Success":
            self._deliveries.labels(target, "accepted").inc()
        elif (is_trial or span.name == "Snapshot") and status in _DELIVERY_RESULTS:
            self._deliveries.labels(target, _DELIVERY_RESULTS[status]).inc()
