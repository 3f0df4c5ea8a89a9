"""The protocol's rules for every request of one client. The runner calls it under its mutex."""

import copy
import math

from ._errors import REASONS, SidelockError, UnavailableError, refusal
from ._hold import Hold, clock
from ._link import Endpoint, Frame, Link

# In seconds. Even a request that does not wait rides out a restart of this length.
_SHORTEST_TRY = 2
_LONGEST_ABSENCE = 10
# How late a reply may be, since the daemon waits for its store.
_REPLY_ALLOWANCE = 5
_RECONNECT_INTERVAL = 0.02
# A longer gap between ticks means that this process was paused.
_PAUSE = 0.25
_DOUBT_AFTER_PAUSE = 1
# Lets a `lost` event bring the true reason, and takes a quarter of the grace at most.
_DOUBT = 0.05
# The time to stop when the store has died with its daemon, and the next one knows of no holder.
_UNGUARDED_GRACE = 0.5
_MOST_CHECKED = 10_000


class Session:
    def __init__(self, endpoint: Endpoint, hello: Frame) -> None:
        self._endpoint = endpoint
        self._hello = hello
        self.link: Link | None = None
        # In order of arrival.
        self.holds: dict[Hold, None] = {}
        self.last_granted: Hold | None = None
        # The nearest verdict, as of the last tick.
        self.alarm = math.inf
        self._closed = False
        self._problem = ""
        self._connect_at = self._away_since = self._woke = -math.inf

    def ask(self, hold: Hold) -> None:
        if self._closed:
            hold.answer(UnavailableError("the client is closed"))
            return
        self.holds[hold] = None
        if self.link:
            self._advance(hold)
        else:
            self._connect()

    def leave(self, hold: Hold, waive_keep: bool) -> None:
        """Ends the wait, or releases the grant."""
        hold.pending, hold.wake, hold.left_at = True, None, clock()
        hold.waives_keep, hold.verdict = waive_keep, math.inf
        if hold.home:
            self._advance(hold)
        else:
            self._give_up(hold, hold.loss)

    def close(self) -> None:
        self._closed = True
        for hold in list(self.holds):
            if hold.home:
                hold.grace = 0
                hold.lose("closed", "its client was closed")
            self._drop(hold, hold.loss or UnavailableError("the client is closed"))
        self.disconnect()

    def is_idle(self) -> bool:
        return not self.holds and not (self.link and self.link.calls)

    def _advance(self, hold: Hold) -> None:
        """Sends what is due for the hold."""
        link = self.link if self.link and self.link.features is not None else None
        if hold.loss and hold.left_at is not None:
            if link and hold.home is link and not hold.call:
                link.send(hold.release(link))
            self._drop(hold, hold.loss)
        elif not link or hold.call or hold.loss:
            return
        elif not hold.home:
            self._send_acquire(link, hold)
        elif hold.home is not link:
            self._send_resume(link, hold)
        elif hold.left_at is not None:
            call = link.send(hold.release(link), (self._take_release, hold, 0))
            hold.call = 0 if link.broken else call

    def _send_acquire(self, link: Link, hold: Hold) -> None:
        hold.sent_at = now = clock()
        left = max(0, hold.wait_until - now)
        hold.request["wait_ms"] = -1 if left == math.inf else math.ceil(left * 1000)
        try:
            hold.call = link.send(hold.request, (self._take_acquire, hold, now))
        except SidelockError as error:
            self._drop(hold, error)

    def _send_resume(self, link: Link, hold: Hold) -> None:
        now = clock()
        resume = {"op": "resume", "keys": hold.request["keys"], "ticket": hold.ticket}
        if "owner" in hold.request:
            resume["owner"] = hold.request["owner"]
        if link.features and "resume.valid_ms" in link.features:
            resume["valid_ms"] = max(0, math.floor((hold.deadline - now) * 1000))
        hold.stay_on(link)
        try:
            hold.call = link.send(resume, (self._take_resume, hold, now))
        except SidelockError as error:
            self._lose(hold, "disconnected", str(error))

    def _lose(self, hold: Hold, reason: str, why: str) -> None:
        hold.lose(reason, why)
        if hold.pending and hold.left_at is None:
            # Its caller never saw the grant, and so will not release it.
            hold.left_at, hold.waives_keep = clock(), True
        self._advance(hold)

    def _give_up(self, hold: Hold, error: SidelockError | None) -> None:
        if self.link and hold.call:
            self.link.send({"op": "cancel", "request": hold.call})
        self._drop(hold, error)

    def _drop(self, hold: Hold, error: SidelockError | None) -> None:
        self.holds.pop(hold, None)
        if hold.home:
            hold.home.grants.pop(hold.grant, None)
        hold.home, hold.call = None, 0
        hold.let_links_go()
        hold.answer(error)

    def read(self) -> None:
        """Takes all that the daemon has sent."""
        if not (link := self.link):
            return
        try:
            for frame in link.receive():
                self._take(link, frame)
                if link is not self.link:
                    return
        except EOFError:
            self.disconnect()
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            problem = f"{self._endpoint.path} does not speak sidelock's protocol: {error!r}"
            self._turned_away(link, UnavailableError(problem))

    def _take(self, link: Link, frame: Frame) -> None:
        request = frame.get("id")
        if call := link.calls.pop(request or 0, None):
            take, subject, asked = call
            take(link, frame, subject, asked)
        elif request == 0:
            self._turned_away(link, refusal(frame))
        elif frame.get("event") == "goodbye":
            link.said_goodbye = True
        elif frame.get("event") == "lost" and (hold := link.grants.get(frame["grant"])):
            reason = str(frame["reason"])
            self._lose(hold, reason, REASONS.get(reason, reason))

    def _take_hello(self, link: Link, reply: Frame, _subject: None, _asked: float) -> None:
        # `unavailable` is about the default store's scope. Each request is judged by its own.
        if not reply["ok"] and reply["error"] != "unavailable":
            self._turned_away(link, refusal(reply))
            return
        link.features = reply.get("features") or []
        for hold in sorted(self.holds, key=lambda hold: not hold.home):
            self._advance(hold)

    def _take_acquire(self, link: Link, reply: Frame, hold: Hold, asked: float) -> None:
        if not reply["ok"]:
            if hold in self.holds:
                self._drop(hold, refusal(reply))
        elif hold in self.holds:
            hold.tokens, hold.ticket = reply["tokens"], reply.get("ticket")
            self._move_in(link, reply, hold, asked)
            hold.note_arrival(clock())
            self.last_granted = hold
        else:
            link.send({"op": "release", "grant": reply["grant"], "waive_keep": True})

    def _take_resume(self, link: Link, reply: Frame, hold: Hold, asked: float) -> None:
        if hold not in self.holds:
            if reply["ok"]:
                link.send(hold.release(link) | {"grant": reply["grant"]})
        elif reply["ok"]:
            self._move_in(link, reply, hold, asked)
            self._advance(hold)
        else:
            hold.call = 0
            self._lose(hold, "disconnected", str(refusal(reply)))

    def _move_in(self, link: Link, reply: Frame, hold: Hold, asked: float) -> None:
        hold.let_links_go()
        hold.stay_on(link)
        hold.home, hold.grant, hold.call = link, reply["grant"], 0
        hold.grace = reply["grace_ms"] / 1000
        link.grants[hold.grant] = hold
        hold.extend(asked, reply["valid_ms"], clock())

    def _take_check(self, link: Link, reply: Frame, holds: list[Hold], asked: float) -> None:
        link.checking, now = False, clock()
        for hold, valid_ms in zip(holds, reply.get("valid_ms") or [], strict=False):
            if hold.left_at is None:
                hold.extend(asked, valid_ms, now)

    def _take_release(self, _link: Link, reply: Frame, hold: Hold, _asked: float) -> None:
        if hold in self.holds:
            if not reply["ok"]:
                hold.lose("dropped", str(refusal(reply)))
            self._drop(hold, hold.loss)

    def _connect(self) -> None:
        now = clock()
        if now < self._connect_at or all(hold.loss for hold in self.holds):
            return
        self._connect_at = now + _RECONNECT_INTERVAL
        try:
            self.link = self._endpoint.connect()
        except UnavailableError as error:
            self._problem = str(error)
            return
        self._problem = f"the daemon at {self._endpoint.path} does not answer"
        self.link.send(self._hello, (self._take_hello, None, now))

    def _turned_away(self, link: Link, error: SidelockError) -> None:
        # A daemon that turns a new connection away would do so again.
        if link.features is None:
            for hold in [hold for hold in self.holds if not hold.home]:
                self._drop(hold, copy.copy(error))
        self.disconnect()

    def disconnect(self) -> None:
        link, self.link = self.link, None
        if not link:
            return
        if link.features is not None:
            self._away_since = clock()
        for hold in list(self.holds):
            release_sent = hold.call and hold.home is link
            hold.call = 0
            if release_sent and not link.said_goodbye:
                # Its key may have passed to another holder, so it must never be resumed.
                self._drop(hold, hold.judge_release())
            elif hold.home and not hold.ticket:
                hold.grace = min(hold.grace, _UNGUARDED_GRACE)
                self._lose(hold, "disconnected", "the daemon went away, and cannot resume it")
        link.let_go()
        self._connect()

    def tick(self, now: float, last_tick: float) -> None:
        """Keeps time. Whatever came before `now` has been read."""
        if now - last_tick > _PAUSE:
            self._woke = now
        if not self.link:
            self._connect()
        due, self.alarm = [], math.inf
        for hold in list(self.holds):
            if not hold.home:
                if self._is_over(hold, self._patience(hold), now):
                    self._give_up(hold, UnavailableError(self._problem))
            elif hold.left_at is not None:
                self._tick_release(hold, hold.left_at + _REPLY_ALLOWANCE, now)
            elif hold.loss:
                pass
            elif self._is_over(hold, hold.deadline, now):
                self._lose(hold, *hold.lapse())
            elif hold.home is self.link and now >= hold.check_at:
                due.append(hold)
        if due and self.link and not self.link.checking:
            due = sorted(due, key=lambda hold: hold.deadline)[:_MOST_CHECKED]
            check = {"op": "check", "grants": [hold.grant for hold in due]}
            self.link.checking = True
            self.link.send(check, (self._take_check, due, clock()))

    def _tick_release(self, hold: Hold, answer_by: float, now: float) -> None:
        if hold.pending:
            # Past its deadline, a grant that is not being resumed or released has no more to wait for.
            if self._is_over(hold, answer_by if hold.call else min(answer_by, hold.deadline), now):
                hold.answer(hold.judge_release())
        elif now >= hold.deadline:
            # Its caller went on, while a resume could still have freed the keys early.
            self._drop(hold, None)

    def _patience(self, hold: Hold) -> float:
        """When a request gives up on the daemon."""
        if hold.call:
            return max(hold.wait_until, hold.sent_at) + _REPLY_ALLOWANCE
        longest = max(self._away_since, hold.started) + _LONGEST_ABSENCE
        if self.link:
            return min(longest, hold.wait_until + _REPLY_ALLOWANCE)
        return max(hold.started + _SHORTEST_TRY, min(hold.wait_until, longest))

    def _is_over(self, hold: Hold, limit: float, now: float) -> bool:
        soonest = limit + min(_DOUBT, hold.grace / 4)
        if now < limit:
            hold.verdict = math.inf
        elif hold.verdict == math.inf:
            # Fixed once, or a process that is paused all the time would never hear of a loss.
            spared_until = _spared_until(hold, limit, self._woke)
            hold.verdict = max(soonest, spared_until, hold.came_late + _DOUBT_AFTER_PAUSE)
        if now < soonest:
            self.alarm = min(self.alarm, soonest)
        return now >= hold.verdict


def _spared_until(hold: Hold, limit: float, woke: float) -> float:
    """A holder that woke in time may be at work, and must keep half of its grace to stop."""
    if limit == hold.deadline and woke < limit + hold.grace / 4:
        return min(woke + _DOUBT_AFTER_PAUSE, limit + hold.grace / 2)
    return woke + _DOUBT_AFTER_PAUSE
