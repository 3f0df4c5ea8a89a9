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

  /** A call or a transaction begins to use it, so the thread may re-enter. */
  void enterThread() {
    uses.incrementAndGet();
    usesOnThread.incrementAndGet();
    thread.add(this);
  }

  /** A call or a transaction ends; as {@link #leave}. */
  void leaveThread(boolean succeeded) {
    leaveThreadOnly();
    leave(succeeded);
  }

  /** The call's use passes to the future that it returned, which is to {@link #leave}. */
  void passToFuture() {
    thread.changeOwner();
    leaveThreadOnly();
  }

  /**
   * Ends one use, and releases the grant after the last.
   *
   * @throws LockLostException if the lock did not last until now
   */
  void leave(boolean succeeded) {
    if (!succeeded) {
      failed = true;
    }
    if (uses.decrementAndGet() > 0) {
      grant.ensureValid();
      return;
    }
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

  private void leaveThreadOnly() {
    if (usesOnThread.decrementAndGet() == 0) {
      thread.remove(this);
    }
  }
}
