"""Stand-ins for systemd and for a browser's end of native messaging."""

import json
import struct
from pathlib import Path
from typing import IO, Any

# As systemd does: it keeps the socket, and passes it to each daemon as descriptor 3.
ACTIVATE_FROM_STDIN = ["sh", "-c", 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&0 </dev/null', "sh"]


def fake(folder: Path, name: str, script: str) -> Path:
    """A program in `folder`/bin."""
    path = folder / "bin" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o700)
    return path


def framed(request: object) -> bytes:
    body = request if isinstance(request, bytes) else json.dumps(request).encode()
    return struct.pack("=I", len(body)) + body


def next_reply(stream: IO[bytes]) -> Any:
    if not (header := stream.read(4)):
        return None
    (length,) = struct.unpack("=I", header)
    assert length <= 1 << 20
    return json.loads(stream.read(length))
