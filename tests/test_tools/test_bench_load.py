"""The load generator and the meters, against servers and processes of the test's own."""

import json
import os
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tools import tiny_models
from tools.bench import contestants
from tools.bench.environments import PEERS
from tools.bench.errors import CannotMeasure
from tools.bench.load import Http, apply_load
from tools.bench.models import Model
from tools.bench.processes import CpuMeter, resident_mb
from tools.bench.race import Referee, scores_within

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="the benchmark needs Linux")


class Shouting(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        text = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"]
        if text == "hang up":
            self.close_connection = True
            return
        body = json.dumps(text.upper()).encode()
        self.send_response(429 if text == "refuse" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def http():
    with ThreadingHTTPServer(("127.0.0.1", 0), Shouting) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield Http(server.server_port)
        server.shutdown()


def test_each_answer_stays_with_its_text(http):
    load = apply_load(http, ["a", "é", "long" * 30_000], clients=4, seconds=0)
    assert load.answers == [text.upper() for text in load.questions]
    assert (len(load.answers), len(load.latencies)) == (8, 4)


@pytest.mark.parametrize(("text", "cause"), [("refuse", "status 429"), ("hang up", "hung up")])
def test_failed_call_is_never_counted_as_throughput(http, text, cause):
    with pytest.raises(CannotMeasure, match=cause):
        apply_load(http, ["a", text], clients=1, seconds=0)


def test_http_reply_is_whole_only_at_its_last_byte():
    reply = b"HTTP/1.1 200 OK\r\ncontent-length: 12\r\n\r\n[1, 2, 3, 4]"
    assert [end for end in range(len(reply) + 1) if Http(0).is_whole(reply[:end])] == [len(reply)]


def test_daemon_under_load_gives_the_client_s_answers(shared_daemon, tmp_path):
    (path := tmp_path / "model.tflite").write_bytes(tiny_models.word_vector_classifier())
    other = contestants.Guide(shared_daemon, "never_delivered")
    ours, texts = other.beside("under_load", path), ["good", "bad"]
    referee = Referee(scores_within(1e-6))
    referee.check("a batch", ours.turn([texts]))
    referee.check("the load", load := apply_load(ours.endpoint, texts, clients=8, seconds=0))
    assert len(load.answers) == 16
    with pytest.raises(CannotMeasure, match="ModelFileNotAvailable"):
        apply_load(other.endpoint, texts, clients=1, seconds=0)


def test_missing_peer_is_named_with_the_way_out(monkeypatch, tmp_path):
    (tmp_path / "gcld3.py").write_text("raise ImportError('No module named gcld3')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(vars(PEERS), "python", Path(sys.executable))
    model = Model("Language", "language", tmp_path, ["CLD3"], ["text"], scores_within(0))
    with (
        contestants.start_runtime("CLD3", model) as peer,
        pytest.raises(CannotMeasure, match=r"(?s)CLD3 failed.*delete.*No module named gcld3"),
    ):
        peer.turn([["text"]])


@linux_only
def test_meters_cover_the_whole_tree():
    work = "import time\ninput()\nwhile time.process_time() < 0.2: pass\nprint(flush=True)\ninput()"
    pipe, alone = subprocess.PIPE, len(resident_mb(os.getpid()))
    with subprocess.Popen([sys.executable, "-S", "-c", work], stdin=pipe, stdout=pipe) as child:
        meter, began = CpuMeter(os.getpid()), time.process_time()
        os.write(child.stdin.fileno(), b"\n")
        child.stdout.readline()
        used, own, sizes = meter.seconds(), time.process_time() - began, resident_mb(os.getpid())
        child.communicate(b"\n")
    assert 0.1 < used[child.pid] < 0.3
    assert used[os.getpid()] == pytest.approx(own, abs=0.05)
    assert len(sizes) > alone
