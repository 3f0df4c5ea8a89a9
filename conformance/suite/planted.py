"""Bugs that test the suite itself. A relay plants one in a correct client by changing its frames."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import frames
from frames import Message


@dataclass
class Bug:
    name: str
    # Words of the scenario that must catch it, and of the failure.
    scenario: str
    failure: str
    # What each frame, in either direction, turns into.
    change: Callable[[Message], list[Message]] = lambda message: [message]
    closes_old_socket: bool = False
    imagines_goodbye: bool = False


def _drop(name: str, value: str) -> Callable[[Message], list[Message]]:
    return lambda message: [] if message.get(name) == value else [message]


def _set(having: str, fields: Message) -> Callable[[Message], list[Message]]:
    return lambda message: [message | fields if having in message else message]


def _overrate_checks(message: Message) -> list[Message]:
    is_checked = isinstance(message.get("valid_ms"), list)
    return [message | {"valid_ms": [600_000]} if is_checked else message]


BUGS = [
    Bug("keeps no deadline", "its-own-clock", "not been told", _set("tokens", {"valid_ms": 10**6})),
    Bug("never checks", "a-short-freeze", "never sent `check`", _drop("op", "check")),
    Bug("counts validity from the reply", "vouches-for-nothing", "calls a valid", _overrate_checks),
    Bug(
        "hands out a stale grant",
        "a-late-grant-is-not",
        "never sent `check`",
        _set("tokens", {"valid_ms": 10**6}),
    ),
    Bug("ignores a loss", "its-holder-alone", "never said `lost a`", _drop("event", "lost")),
    Bug(
        "reads a token as a double",
        "taken-and-released",
        "in place of",
        _set("tokens", {"tokens": {"a": 1841377459200000000}}),
    ),
    Bug("never cancels", "a-wait-is-cancelled", "never sent `cancel`", _drop("op", "cancel")),
    Bug("leaks a crossing grant", "crosses-a-cancel", "`release`", _drop("op", "release")),
    Bug("never resumes", "resumes-go-first", "got lost", _set("tokens", {"ticket": None})),
    Bug("closes the old socket", "old-socket", "closed connection 1", closes_old_socket=True),
    Bug("closes after a second break", "second-break", "connection 2", closes_old_socket=True),
    Bug(
        "overstates a resume's validity",
        "after-the-welcome",
        "at most",
        lambda message: [message | {"valid_ms": 600_000} if "ticket" in message else message],
    ),
    Bug("ignores goodbye", "and-a-goodbye", "never sent `resume`", _drop("event", "goodbye")),
    Bug(
        "resumes a grant that it released",
        "no-goodbye",
        "got `resume`",
        imagines_goodbye=True,
    ),
    Bug(
        "sends newer fields to 0.1.0",
        "roll-back",
        "would refuse",
        _set("scope", {"features": ["resume.valid_ms"]}),
    ),
]


async def relay(bug: Bug, listen_at: Path, daemon_at: Path) -> asyncio.Server:
    async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while (message := await frames.read(reader)) is not None:
            writer.writelines(map(frames.encode, bug.change(message)))

    async def serve(from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        with suppress(OSError, asyncio.CancelledError):
            from_daemon, to_daemon = await asyncio.open_unix_connection(daemon_at)
            requests = asyncio.create_task(copy(from_client, to_daemon))
            requests.add_done_callback(lambda _: to_daemon.close())
            await copy(from_daemon, to_client)
            if bug.imagines_goodbye:
                to_client.write(frames.encode({"event": "goodbye"}))
            to_client.write_eof()
            if bug.closes_old_socket:
                requests.cancel()
            await requests
        to_client.close()

    return await asyncio.start_unix_server(serve, listen_at)
