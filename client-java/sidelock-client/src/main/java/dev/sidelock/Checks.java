package dev.sidelock;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.Condition;
import org.msgpack.core.MessagePacker;

/**
 * Asks the daemon to confirm each hold, and calls it lost when no confirmation comes: a daemon that
 * is frozen or away can send no event. It follows "Keeping time" in protocol.md, and is guarded by
 * the session's lock.
 */
final class Checks {
  private static final int MAX_GRANTS = 10_000;

  /** After a deadline, lets a {@code lost} event bring the true reason. */
  private static final long MOMENT = Clock.nanos(50);

  private final Session session;
  private final Condition settled;
  private boolean asking;

  /** Until then no hold needs a look, so a tick costs nothing however many there are. */
  private long dueAt = Clock.NEVER;

  Checks(Session session, Condition settled) {
    this.session = session;
    this.settled = settled;
  }

  void confirm(Hold hold, Validity validity) {
    long now = Clock.now();
    long left = validity.left(now);
    hold.validity = validity;
    hold.checkAt = now + Math.max(0, left) / 3;
    if (left > 0) {
      hold.verdictAt = Clock.NEVER;
    }
    lookBy(hold.checkAt);
    settled();
  }

  void settled() {
    settled.signalAll();
  }

  void lookBy(long moment) {
    dueAt = Math.min(dueAt, moment);
    session.watcher.wakeBy(moment);
  }

  /** Waits until a hold in doubt is confirmed or lost. */
  boolean settle(Hold hold) {
    while (hold.isOpen() && hold.validity.left(Clock.now()) <= 0) {
      lookBy(0);
      settled.awaitUninterruptibly();
    }
    return hold.isOpen();
  }

  /** Returns when to run again. A pause puts verdicts off, to {@code sparedUntil} at most. */
  long run(long now, long sparedUntil) {
    if (now < dueAt && now >= sparedUntil) {
      return dueAt;
    }
    dueAt = Clock.NEVER;
    List<Hold> due = new ArrayList<>();
    for (Hold hold : session.holds.all()) {
      // A release that was sent has a deadline of its own.
      if (!(hold.released && session.holds.isConnected(hold))) {
        dueAt = Math.min(dueAt, review(hold, now, sparedUntil));
        // Those that are nearly due come along, so that holds fall into a few large batches.
        boolean nearlyDue = hold.checkAt - now <= Math.max(0, hold.validity.left(now)) / 6;
        if (hold.isOpen() && nearlyDue && session.holds.isConnected(hold)) {
          due.add(hold);
        }
      }
    }
    if (!asking && !due.isEmpty()) {
      asking = true;
      session.send(new Check(due.subList(0, Math.min(due.size(), MAX_GRANTS))));
    }
    // Also for one whose doubt has passed by itself, as when the clock was set back.
    settled();
    return dueAt;
  }

  /** Returns when the hold needs the next look. */
  private long review(Hold hold, long now, long sparedUntil) {
    if (hold.loss != null) {
      // A fixed lease need never be released.
      if (hold.leaseIsOver(now - Watcher.AFTER_PAUSE)) {
        session.holds.forget(hold);
      }
      return now + Watcher.AFTER_PAUSE;
    }
    long left = hold.validity.left(now);
    if (left > 0) {
      return now + Math.min(left, Math.max(hold.checkAt - now, Watcher.TICK));
    }
    hold.checkAt = now;
    if (hold.verdictAt == Clock.NEVER) {
      hold.verdictAt = verdictAt(now + left, hold.grace, sparedUntil);
    }
    if (now >= hold.verdictAt && hold.release != null) {
      hold.release.unanswered(true);
    } else if (now >= hold.verdictAt) {
      session.holds.lose(hold, hold.silentLoss(now));
    }
    return Math.min(hold.verdictAt, now + Watcher.TICK);
  }

  static long verdictAt(long deadline, long grace, long sparedUntil) {
    // A holder that woke in time may be at work, and must keep half of its grace to stop.
    boolean wokeInTime = sparedUntil < deadline + grace / 4 + Watcher.AFTER_PAUSE;
    long spared = wokeInTime ? Math.min(sparedUntil, deadline + grace / 2) : sparedUntil;
    return Math.max(deadline + Math.min(MOMENT, grace / 4), spared);
  }

  private final class Check extends Call {
    private final List<Hold> holds;

    Check(List<Hold> holds) {
      super(Checks.this.session);
      this.holds = holds;
    }

    @Override
    public void pack(MessagePacker out) throws IOException {
      Requests.check(out, id, holds.stream().mapToLong(hold -> hold.id).toArray());
    }

    @Override
    void answered(Reply reply) {
      asking = false;
      for (int i = 0; reply.ok && i < holds.size(); i++) {
        confirm(holds.get(i), Validity.of(this, reply.checkedMillis[i]));
      }
    }

    @Override
    void unanswered(boolean mayBeDone) {
      asking = false;
    }
  }
}
