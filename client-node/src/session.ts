import { setImmediate, setTimeout } from "node:timers";
import { clock } from "./clock";
import type { Endpoint } from "./endpoint";
import { LimitError, UnavailableError } from "./errors";
import { type Hold, NEVER } from "./hold";
import { Link, LONGEST_BACKLOG } from "./link";
import { explain, type Frame, integer, type Request, refusal } from "./wire";

/** Times are in milliseconds. */
const TICK = 25;
const RECONNECT_INTERVAL = 20;
/** Even a request that does not wait rides out a restart of this length. */
const SHORTEST_TRY = 2000;
const LONGEST_ABSENCE = 10_000;
/** How late a reply may be, since the daemon waits for its store. */
const REPLY_ALLOWANCE = 5000;
/** A longer gap between ticks means that the event loop was blocked, or the process paused. */
const PAUSE = 250;
/** Lets a `lost` event bring the true reason, and takes a quarter of the grace at most. */
const DOUBT = 50;
/** The time to stop when the store has died with its daemon, and the next one knows of no holder. */
const UNGUARDED_GRACE = 500;
const MOST_CHECKED = 10_000;
/** A program that makes a client for each lock must not run out of connections. */
const MOST_IDLE = 16;

/** Sessions with a connection and no holds, the longest idle first. */
const idle = new Set<Session>();

/** The protocol's rules for every request of one client. */
export class Session {
  readonly #endpoint: Endpoint;
  readonly #hello: Request;
  /** In order of arrival. */
  readonly #holds = new Set<Hold>();
  #link: Link | undefined;
  #timer: NodeJS.Timeout | undefined;
  #closed = false;
  #problem = "";
  #connectAt = 0;
  #awaySince = 0;
  #lastTick = 0;
  #nextTick = 0;
  #woke = -NEVER;

  constructor(endpoint: Endpoint, hello: Request) {
    this.#endpoint = endpoint;
    this.#hello = hello;
  }

  ask(hold: Hold): void {
    if (this.#closed) {
      hold.answer(new UnavailableError("the client is closed"));
      return;
    }
    this.#holds.add(hold);
    if (!this.#timer) {
      idle.delete(this);
      this.#lastTick = hold.started;
    }
    this.#timer = (this.#timer ?? this.#tickIn(TICK)).ref();
    if (this.#link) this.#advance(hold);
    else this.#connect();
  }

  /** Ends the wait, or releases the grant. */
  leave(hold: Hold, waiveKeep: boolean): void {
    hold.leftAt = clock();
    hold.waivesKeep = waiveKeep;
    hold.verdict = NEVER;
    if (hold.home) this.#advance(hold);
    else this.#giveUp(hold, hold.loss);
  }

  close(): void {
    this.#closed = true;
    for (const hold of this.#holds) {
      hold.graceMs = 0;
      if (hold.home) hold.lose("closed", "its client was closed");
      this.#drop(hold, hold.loss ?? new UnavailableError("the client is closed"));
    }
    this.#disconnect();
  }

  /** Sends what is due for the hold. */
  #advance(hold: Hold): void {
    const link = this.#link?.features && !hold.call ? this.#link : undefined;
    if (hold.loss && hold.isLeaving) {
      if (link && hold.home === link) link.send(hold.release(link));
      this.#drop(hold, hold.loss);
    }
    if (!link || hold.loss) return;
    if (!hold.home) {
      this.#sendAcquire(link, hold);
    } else if (hold.home !== link) {
      this.#sendResume(link, hold);
    } else if (hold.isLeaving) {
      hold.call = link.send(hold.release(link), (reply) => {
        if (!reply.ok) hold.lose("dropped", reply.message);
        this.#drop(hold, hold.loss);
      });
    }
  }

  #sendAcquire(link: Link, hold: Hold): void {
    const asked = clock();
    const left = Math.max(0, Math.ceil(hold.waitUntil - asked));
    hold.sentAt = asked;
    hold.request.wait_ms = left === NEVER ? -1 : integer(left);
    try {
      if (link.isBacklogged) {
        throw new LimitError(`over ${LONGEST_BACKLOG} bytes of requests await the daemon`);
      }
      hold.call = link.send(hold.request, (reply) => {
        if (!this.#holds.has(hold)) {
          if (reply.ok) link.send({ op: "release", grant: reply.grant, waive_keep: true });
        } else if (reply.ok) {
          hold.tokens = reply.tokens;
          hold.ticket = reply.ticket ? Buffer.from(reply.ticket) : undefined;
          this.#moveIn(link, hold, reply, asked);
          hold.noteArrival(clock());
        } else {
          this.#drop(hold, refusal(reply));
        }
      });
    } catch (error) {
      this.#drop(hold, error as Error);
    }
  }

  #sendResume(link: Link, hold: Hold): void {
    const asked = clock();
    const { keys, owner } = hold.request;
    const resume: Request = { op: "resume", keys, owner, ticket: hold.ticket };
    if (link.features?.includes("resume.valid_ms")) {
      resume.valid_ms = integer(Math.max(0, Math.floor(hold.deadline - asked)));
    }
    hold.stayOn(link);
    try {
      hold.call = link.send(resume, (reply) => {
        hold.call = 0;
        if (!this.#holds.has(hold)) {
          if (reply.ok) link.send(hold.release(link, reply.grant));
        } else if (reply.ok) {
          this.#moveIn(link, hold, reply, asked);
          this.#advance(hold);
        } else {
          this.#lose(hold, "disconnected", reply.message);
        }
      });
    } catch (error) {
      this.#lose(hold, "disconnected", (error as Error).message);
    }
  }

  #moveIn(link: Link, hold: Hold, reply: Frame, asked: number): void {
    hold.letLinksGo();
    hold.stayOn(link);
    hold.home = link;
    hold.grant = reply.grant;
    hold.call = 0;
    hold.graceMs = Number(reply.grace_ms);
    link.grants.set(BigInt(reply.grant), hold);
    hold.extend(asked, Number(reply.valid_ms ?? 0), clock());
  }

  #lose(hold: Hold, reason: string, why: string): void {
    hold.lose(reason, why);
    if (hold.caller && !hold.isLeaving) {
      // Its caller never saw the grant, and so will not release it.
      hold.leftAt = clock();
      hold.waivesKeep = true;
    }
    this.#advance(hold);
  }

  #giveUp(hold: Hold, error?: Error): void {
    if (hold.call) this.#link?.send({ op: "cancel", request: integer(hold.call) });
    this.#drop(hold, error);
  }

  #drop(hold: Hold, error?: Error): void {
    this.#holds.delete(hold);
    hold.home?.grants.delete(BigInt(hold.grant));
    hold.home = undefined;
    hold.call = 0;
    hold.letLinksGo();
    hold.answer(error);
    if (this.#holds.size === 0) this.#timer?.unref();
  }

  #connect(): void {
    const now = clock();
    if (now < this.#connectAt || [...this.#holds].every((hold) => hold.loss)) return;
    this.#connectAt = now + RECONNECT_INTERVAL;
    const { path } = this.#endpoint;
    try {
      const link: Link = new Link(this.#endpoint.connect(), {
        take: (frame) => this.#take(link, frame),
        garbled: (error) => {
          const problem = `${path} does not speak sidelock's protocol: ${error}`;
          this.#turnedAway(link, new UnavailableError(problem));
        },
        ended: (error) => {
          if (error) this.#problem = this.#endpoint.explain(error);
          this.#disconnect();
        },
      });
      this.#link = link;
      link.send(this.#hello, (reply) => this.#takeHello(link, reply));
    } catch (error) {
      this.#problem = this.#endpoint.explain(error as Error);
    }
  }

  #takeHello(link: Link, reply: Frame): void {
    // `unavailable` is about the default store's scope. Each request is judged by its own.
    if (!reply.ok && reply.error !== "unavailable") {
      this.#turnedAway(link, refusal(reply));
      return;
    }
    link.features = reply.features ?? [];
    this.#problem = "";
    const resumesFirst = [...this.#holds].sort((a, b) => Number(!a.home) - Number(!b.home));
    for (const hold of resumesFirst) this.#advance(hold);
  }

  #take(link: Link, frame: Frame): void {
    const lost = frame.event === "lost" && link.grants.get(BigInt(frame.grant));
    if (lost) this.#lose(lost, frame.reason, explain(frame.reason));
    else if (frame.event === "goodbye") link.saidGoodbye = true;
    else if (!frame.event && !frame.id) this.#turnedAway(link, refusal(frame));
  }

  #turnedAway(link: Link, error: Error): void {
    // A daemon that turns a new connection away would do so again.
    for (const hold of this.#holds) if (!link.features && !hold.home) this.#drop(hold, error);
    this.#disconnect();
  }

  #disconnect(): void {
    const link = this.#link;
    if (!link) return;
    this.#link = undefined;
    idle.delete(this);
    if (link.features) this.#awaySince = clock();
    for (const hold of this.#holds) {
      const releaseSent = hold.home === link && hold.call > 0 && hold.call < link.unsentFrom;
      hold.call = 0;
      if (releaseSent && !link.saidGoodbye) {
        // Its key may have passed to another holder, so it must never be resumed.
        this.#drop(hold, hold.judgeRelease());
      } else if (hold.home && !hold.ticket) {
        hold.graceMs = Math.min(hold.graceMs, UNGUARDED_GRACE);
        this.#lose(hold, "disconnected", "the daemon went away, and cannot resume it");
      }
    }
    link.retire();
    this.#connect();
  }

  #tickIn(time: number): NodeJS.Timeout {
    // The socket is read between the two, so no verdict passes over a reply that had come.
    return setTimeout(() => setImmediate(this.#tick, clock()), time);
  }

  /** Keeps time. Whatever came before `now` has been read. */
  readonly #tick = (now: number): void => {
    const present = clock();
    if (present - this.#lastTick > PAUSE) this.#woke = present;
    this.#lastTick = present;
    this.#nextTick = present + TICK;
    const due: Hold[] = [];
    let awaited = false;
    for (const hold of this.#holds) {
      if (!hold.home) {
        if (this.#isOver(hold, this.#patience(hold), now)) this.#giveUp(hold, this.#silence());
      } else if (hold.leftAt !== undefined) {
        this.#tickRelease(hold, hold.leftAt + REPLY_ALLOWANCE, now);
      } else if (!hold.loss && this.#isOver(hold, hold.deadline, now)) {
        this.#lose(hold, ...hold.lapse());
      } else if (!hold.loss && hold.home === this.#link && present >= hold.checkAt) {
        due.push(hold);
      }
      awaited ||= !!hold.caller || (!hold.loss && !hold.isLeaving);
    }
    if (!this.#link) this.#connect();
    else if (due.length && !this.#link.checking) this.#check(this.#link, due);
    if (this.#holds.size === 0) this.#rest();
    else this.#timer = this.#tickIn(Math.max(1, Math.ceil(this.#nextTick - present)));
    if (!awaited) this.#timer?.unref();
  };

  #check(link: Link, due: Hold[]): void {
    const holds = due.sort((a, b) => a.deadline - b.deadline).slice(0, MOST_CHECKED);
    const asked = clock();
    link.checking = true;
    link.send({ op: "check", grants: holds.map((hold) => hold.grant) }, ({ valid_ms }) => {
      const now = clock();
      link.checking = false;
      if (!Array.isArray(valid_ms)) return;
      for (const [index, hold] of holds.entries()) {
        if (!hold.isLeaving) hold.extend(asked, Number(valid_ms[index] ?? 0), now);
      }
    });
  }

  #tickRelease(hold: Hold, answerBy: number, now: number): void {
    // With no resume under way, there is nothing to wait for past the deadline.
    const limit = hold.call ? answerBy : Math.min(answerBy, hold.deadline);
    // Once answered, its caller goes on, while a resume may yet free the keys early.
    if (hold.caller && this.#isOver(hold, limit, now)) hold.answer(hold.judgeRelease());
    else if (!hold.caller && now >= hold.deadline) this.#drop(hold);
  }

  /** When a request gives up on the daemon. */
  #patience(hold: Hold): number {
    if (hold.call) return Math.max(hold.waitUntil, hold.sentAt) + REPLY_ALLOWANCE;
    const longest = Math.max(this.#awaySince, hold.started) + LONGEST_ABSENCE;
    if (this.#link?.isConnected) return Math.min(longest, hold.waitUntil + REPLY_ALLOWANCE);
    return Math.max(hold.started + SHORTEST_TRY, Math.min(hold.waitUntil, longest));
  }

  #isOver(hold: Hold, limit: number, now: number): boolean {
    const soonest = limit + Math.min(DOUBT, hold.graceMs / 4);
    if (now < limit) {
      hold.verdict = NEVER;
    } else if (hold.verdict === NEVER) {
      // Fixed once, or a process that is paused all the time would never hear of a loss.
      hold.verdict = Math.max(soonest, hold.sparedUntil(limit, this.#woke));
    }
    if (now < soonest) this.#nextTick = Math.min(this.#nextTick, soonest);
    return now >= hold.verdict;
  }

  #silence(): UnavailableError {
    const silence = `the daemon at ${this.#endpoint.path} does not answer`;
    return new UnavailableError(this.#link?.isConnected ? silence : this.#problem || silence);
  }

  #rest(): void {
    this.#timer = undefined;
    if (this.#link) idle.add(this);
    const [oldest] = idle;
    if (oldest && idle.size > MOST_IDLE) oldest.#disconnect();
  }
}
