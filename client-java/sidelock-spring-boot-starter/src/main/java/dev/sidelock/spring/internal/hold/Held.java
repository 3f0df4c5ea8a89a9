package dev.sidelock.spring.internal.hold;

import dev.sidelock.Grant;
import dev.sidelock.LockLostException;
import java.util.concurrent.atomic.AtomicInteger;

/** A grant that is released when its call, its caller's transaction and its future have ended. */
final class Held {
  private final Grant grant;
  private final String owner;
  private final ThreadHolds thread;
  private final LockMeters meters;
  private final long since = System.nanoTime();
  private final AtomicInteger uses = new AtomicInteger();
  private final AtomicInteger usesOnThread = new AtomicInteger();
  private volatile boolean failed;
  private boolean inCall = true;

  Held(Grant grant, String owner, ThreadHolds thread, LockMeters meters) {
    this.grant = grant;
    this.owner = owner;
    this.thread = thread;
    this.meters = meters;
  }

  Grant grant() {
    return grant;
  }

  String owner() {
    return owner;
  }

  /**
   * Whether this future's hold on the key stops its thread from re-entering {@code other}. Only a
   * call that still runs may share it, and another token means the same name in another store.
   */
  boolean keepsOut(Held other, String key) {
    Long token = grant.tokens().get(key);
    return token != null && !(other.inCall && token == other.grant.token(key));
  }

  /** A call or a transaction begins to use it, so the thread may re-enter. */
  void enterThread() {
    uses.incrementAndGet();
    usesOnThread.incrementAndGet();
    thread.add(this);
  }

  /** As {@link #leave}. */
  void leaveCall(boolean succeeded) {
    inCall = false;
    leaveThread();
    leave(succeeded);
  }

  /** As {@link #leave}. */
  void leaveTransaction(boolean succeeded) {
    leaveThread();
    leave(succeeded);
  }

  /** The call's use passes to the future that it returned, which is to {@link #leaveFuture}. */
  void passToFuture() {
    inCall = false;
    thread.addFuture(this);
    leaveThread();
  }

  /** As {@link #leave}. */
  void leaveFuture(boolean succeeded) {
    thread.removeFuture(this);
    leave(succeeded);
  }

  /**
   * Ends one use, and releases the grant after the last.
   *
   * @throws LockLostException if the lock did not last until now
   */
  private void leave(boolean succeeded) {
    if (!succeeded) {
      failed = true;
    }
    try {
      // Asked while this use still counts, or another thread's release would look like a loss.
      if (uses.get() > 1) {
        grant.ensureValid();
      }
    } finally {
      if (uses.decrementAndGet() == 0) {
        release();
      }
    }
  }

  private void release() {
    meters.held(System.nanoTime() - since);
    try {
      if (failed) {
        grant.releaseWaivingKeep();
      } else {
        grant.release();
      }
    } catch (LockLostException lost) {
      meters.failed("lost");
      throw lost;
    }
  }

  private void leaveThread() {
    if (usesOnThread.decrementAndGet() == 0) {
      thread.remove(this);
    }
  }
}
