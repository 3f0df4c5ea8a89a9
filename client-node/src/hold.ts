import { clock } from "./clock";
import { LostError } from "./errors";
import type { Link } from "./link";
import { type Acquire, explain, type Integer, type Request } from "./wire";

export const NEVER = Number.POSITIVE_INFINITY;
const DOUBT_AFTER_PAUSE = 1000;

/** One request, from its wait to its release, across any number of connections. */
export class Hold {
  readonly started = clock();
  readonly waitUntil: number;
  /** Set while the caller waits: first for the grant, later for the outcome of its release. */
  caller: ((error?: Error) => void) | undefined;
  loss: LostError | undefined;
  onLoss: ((loss: LostError) => void) | undefined;

  /** The unanswered acquire, resume or release on the present connection. */
  call = 0;
  sentAt = 0;
  /** The connection that `grant` belongs to. Undefined until there is a grant. */
  home: Link | undefined;
  grant: Integer = 0;
  tokens: Record<string, Integer> = {};
  ticket: Uint8Array | undefined;
  graceMs = 0;
  deadline = 0;
  checkAt = 0;
  /** When to give up on something that is overdue. */
  verdict = NEVER;
  /** When its grant came, if that was past the deadline already. */
  cameLate = -NEVER;
  leftAt: number | undefined;
  waivesKeep = false;
  /** Each connection that may hold the keys stays open. */
  #links: Link[] = [];
  /** A deadline from here on is the end of a fixed lease. */
  #expiringFrom = NEVER;

  constructor(
    readonly request: Acquire,
    waitMs: number,
    readonly releaseWaits: boolean,
  ) {
    this.waitUntil = this.started + waitMs;
  }

  get isLeaving(): boolean {
    return this.leftAt !== undefined;
  }

  answer(error?: Error): void {
    const { caller } = this;
    this.caller = undefined;
    caller?.(error);
  }

  noteArrival(now: number): void {
    if (this.caller) this.cameLate = now;
    // The daemon started the lease a little sooner, and allows for clocks that drift.
    this.#expiringFrom = now + Number(this.request.lease_ms ?? NEVER) * 0.95 - 250;
  }

  /** Why the deadline passed. A fixed lease has no grace in which to await the daemon's word. */
  lapse(): [reason: string, why: string] {
    if (this.deadline >= this.#expiringFrom) return ["expired", explain("expired")];
    return ["unreachable", "the daemon did not confirm it in time"];
  }

  extend(asked: number, validMs: number, now: number): void {
    // Counted from the send: the reply may have been long on its way.
    const deadline = asked + validMs;
    // An event loop that blocks again and again reads every reply late, yet the daemon does answer.
    if (validMs > 0 && deadline > this.deadline) this.verdict = NEVER;
    this.deadline = deadline;
    this.checkAt = now + (deadline - now) / 3;
    if (now < deadline && !this.isLeaving && !this.loss) this.answer();
  }

  /** How long a pause puts a limit off. */
  sparedUntil(limit: number, woke: number): number {
    // A holder that woke in time may be at work, and must keep half of its grace to stop.
    const wokeInTime = limit === this.deadline && woke < limit + this.graceMs / 4;
    const latest = wokeInTime ? limit + this.graceMs / 2 : NEVER;
    return Math.max(Math.min(woke + DOUBT_AFTER_PAUSE, latest), this.cameLate + DOUBT_AFTER_PAUSE);
  }

  lose(reason: string, why: string): void {
    if (this.loss) return;
    const graceMs = Math.max(0, Math.floor(this.graceMs + Math.min(0, this.deadline - clock())));
    const message = `the lock on ${this.request.keys[0]} was lost: ${why}`;
    this.loss = new LostError(message, reason, graceMs);
    this.onLoss?.(this.loss);
  }

  /** Judges a release that the daemon has not answered by this process's own clock. */
  judgeRelease(): LostError | undefined {
    if ((this.leftAt ?? 0) >= this.deadline) this.lose(...this.lapse());
    return this.loss;
  }

  release(link: Link, grant = this.grant): Request {
    const wait = this.releaseWaits || !link.features?.includes("release.wait") ? undefined : false;
    return { op: "release", grant, waive_keep: this.waivesKeep || undefined, wait };
  }

  stayOn(link: Link): void {
    link.retain();
    this.#links.push(link);
  }

  letLinksGo(): void {
    for (const link of this.#links.splice(0)) link.letGo();
  }
}
