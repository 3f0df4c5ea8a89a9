"""A sidelock client. As a program it counts under a lock: sidelock.py KEY FILE N."""

import os
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import Any

import msgpack


class LockError(Exception):
    """A refusal. `word` is stable: busy, unavailable, lost, and so on."""

    def __init__(self, word: str, message: str) -> None:
        super().__init__(f"{word}: {message}")
        self.word = word


@contextmanager
def lock(*keys: str, wait_ms: int = 0) -> Iterator[dict[str, int]]:
    """Holds the keys for the block and gives their tokens. A loss is raised at its end."""
    # One connection for each lock, so closing it frees the keys however the block ends.
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(socket_path())
        with connection.makefile("rwb") as stream:
            call(stream, op="hello", version=1, client="python")
            granted = call(stream, op="acquire", keys=keys, wait_ms=wait_ms)
            yield granted["tokens"]
            call(stream, op="release", grant=granted["grant"])


def call(stream: BufferedIOBase, **request: object) -> dict[str, Any]:
    body = msgpack.packb({"id": 1, **request})
    stream.write(len(body).to_bytes(4, "big") + body)
    stream.flush()
    while header := stream.read(4):
        reply: dict[str, Any] = msgpack.unpackb(stream.read(int.from_bytes(header, "big")))
        if "event" in reply:
            continue
        if not reply["ok"]:
            raise LockError(reply["error"], reply["message"])
        return reply
    raise ConnectionError("the daemon closed the connection")


def socket_path() -> str:
    if path := os.environ.get("SIDELOCK_SOCKET"):
        return path
    if os.path.isdir("/run/sidelock"):
        return "/run/sidelock/sidelock.sock"
    if runtime := os.environ.get("XDG_RUNTIME_DIR"):
        return f"{runtime}/sidelock/sidelock.sock"
    folder = f"/tmp/sidelock-{os.geteuid()}"
    if os.lstat(folder).st_uid != os.geteuid():
        raise PermissionError(f"{folder} belongs to another user")
    return f"{folder}/sidelock.sock"


if __name__ == "__main__":
    if len(sys.argv) != 4 or not sys.argv[3].isdecimal():
        sys.exit("usage: sidelock.py KEY FILE N")
    key, file = sys.argv[1], Path(sys.argv[2])
    for _ in range(int(sys.argv[3])):
        with lock(key, wait_ms=-1):
            file.write_text(f"{int(file.read_text()) + 1}\n")
