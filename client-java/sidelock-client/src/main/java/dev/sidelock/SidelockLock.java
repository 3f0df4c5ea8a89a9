package dev.sidelock;

import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.Lock;

/**
 * A request as a re-entrant {@link Lock}, held by the thread that took it. It has no state of its
 * own: any view of the same keys from the same client can unlock it.
 *
 * <p>Besides what {@code Lock} documents, taking it can throw {@link LockUnavailableException},
 * {@link DeadlockException} and {@link RequestRefusedException}, and unlocking it {@link
 * LockLostException}.
 */
public final class SidelockLock implements Lock {
  record Holder(Thread thread, Set<String> keys, String store, boolean shared) {}

  /** A thread's grants of one lock, the innermost first. */
  record Nest(Grant grant, Nest outer) {
    static Nest without(Nest nest, Grant gone) {
      if (nest == null) {
        return null;
      }
      return nest.grant == gone ? nest.outer : new Nest(nest.grant, without(nest.outer, gone));
    }
  }

  private final SidelockClient client;
  private final Map<Holder, Nest> held;
  private final LockRequest request;
  private final Set<String> keys;

  SidelockLock(SidelockClient client, Map<Holder, Nest> held, LockRequest request) {
    this.client = client;
    this.held = held;
    this.request = request;
    keys = Set.copyOf(request.keys());
  }

  @Override
  public void lock() {
    note(client.acquireUninterruptibly(request.waitForever()).grant());
  }

  @Override
  public void lockInterruptibly() throws InterruptedException {
    note(client.acquire(request.waitForever()));
  }

  @Override
  public boolean tryLock() {
    Acquire call = client.acquireUninterruptibly(request.waitFor(Duration.ZERO));
    if (!call.wasBusy()) {
      note(call.grant());
    }
    return !call.wasBusy();
  }

  @Override
  public boolean tryLock(long time, TimeUnit unit) throws InterruptedException {
    Duration wait = Duration.ofNanos(Math.max(0, unit.toNanos(time)));
    Optional<Grant> grant = client.tryAcquire(request.waitFor(wait));
    grant.ifPresent(this::note);
    return grant.isPresent();
  }

  @Override
  public void unlock() {
    Grant grant = grant();
    forget(holder(), grant);
    grant.release();
  }

  /** Not supported. */
  @Override
  public Condition newCondition() {
    throw new UnsupportedOperationException("a distributed lock has no conditions");
  }

  /**
   * Whether this thread has locked it and has yet to unlock it. That stays so after a loss, so that
   * the unlock happens and reports it; {@code grant().isValid()} says whether it is still safe.
   */
  public boolean isHeldByCurrentThread() {
    return held.containsKey(holder());
  }

  /**
   * This thread's innermost grant, for its tokens and its validity.
   *
   * @throws IllegalMonitorStateException if this thread does not hold the lock
   */
  public Grant grant() {
    Nest nest = held.get(holder());
    if (nest == null) {
      throw new IllegalMonitorStateException(
          "this thread does not hold "
              + LockRequest.describe(request.keys())
              + ": it did not lock it, or a fixed lease ran out");
    }
    return nest.grant;
  }

  @Override
  public String toString() {
    return "lock on " + LockRequest.describe(request.keys());
  }

  private void note(Grant grant) {
    Holder holder = holder();
    Nest nest = held.compute(holder, (same, outer) -> new Nest(grant, outer));
    // A fixed lease need never be unlocked. An inner one stays, or its unlock would hit the outer.
    if (request.options.leaseMillis != 0 && nest.outer == null) {
      grant.onLost(lost -> forget(holder, grant));
    }
  }

  private void forget(Holder holder, Grant grant) {
    held.computeIfPresent(holder, (same, nest) -> Nest.without(nest, grant));
  }

  private Holder holder() {
    return new Holder(Thread.currentThread(), keys, request.options.store, request.options.shared);
  }
}
