package dev.sidelock;

import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/**
 * Keys that this process holds. Any thread may use and release it, an interrupted one too.
 * Releasing it again does nothing.
 */
public final class Grant implements AutoCloseable {
  private final Session session;
  private final Hold hold;

  Grant(Session session, Hold hold) {
    this.session = session;
    this.hold = hold;
  }

  public List<String> keys() {
    return hold.request.keys();
  }

  /** The fencing token of the request's first key. */
  public long token() {
    return token(keys().get(0));
  }

  /** A number above that of every earlier holder of the key. */
  public long token(String key) {
    Long token = hold.tokens.get(key);
    if (token == null) {
      throw new IllegalArgumentException(key + " is not a key of the " + this);
    }
    return token;
  }

  public Map<String, Long> tokens() {
    return hold.tokens;
  }

  /**
   * Whether it is neither lost nor released. Answers from memory, except after a long pause of this
   * process: then it asks the daemon, for a second at most.
   */
  public boolean isValid() {
    if (hold.validity.left(Clock.now()) > 0) {
      return hold.loss == null && !hold.released;
    }
    session.enter();
    try {
      return session.checks.settle(hold);
    } finally {
      session.leave();
    }
  }

  /**
   * Call it before a step that cannot be undone.
   *
   * @throws LockLostException unless it {@link #isValid()}
   */
  public void ensureValid() {
    if (!isValid()) {
      throw hold.lossException();
    }
  }

  /**
   * Has {@code listener} called once, on a thread of the client, if the grant is lost before its
   * release, or has been. Stop the work, and then release the grant.
   */
  public Grant onLost(Consumer<? super LockLostException> listener) {
    Objects.requireNonNull(listener, "listener");
    session.locked(() -> session.holds.listen(hold, listener));
    return this;
  }

  /**
   * Releases it, and waits until every host can see that. If the daemon is away or frozen, it
   * returns after a few seconds and the client carries on with the release.
   *
   * @throws LockLostException if it had been lost; it is released all the same
   */
  public void release() {
    release(false);
  }

  /** As {@link #release()}, and frees the keys in spite of {@link LockRequest#keep}. */
  public void releaseWaivingKeep() {
    release(true);
  }

  /** As {@link #release()}, without blocking. Cancelling the future does not stop the release. */
  public CompletableFuture<Void> releaseAsync() {
    return releaseAsync(false);
  }

  /** As {@link #releaseWaivingKeep()}, without blocking. */
  public CompletableFuture<Void> releaseWaivingKeepAsync() {
    return releaseAsync(true);
  }

  /** The same as {@link #release()}. */
  @Override
  public void close() {
    release();
  }

  @Override
  public String toString() {
    return "grant of " + LockRequest.describe(keys());
  }

  /** Gives back a grant that no caller has seen. */
  void discard() {
    session.submit(new Release(session, hold, true));
  }

  private void release(boolean waiveKeep) {
    Release release = new Release(session, hold, waiveKeep);
    session.readers.call(release, false);
    if (release.foundLoss()) {
      throw hold.lossException();
    }
  }

  private CompletableFuture<Void> releaseAsync(boolean waiveKeep) {
    CompletableFuture<Void> future = new CompletableFuture<>();
    Release release = new Release(session, hold, waiveKeep);
    release.continuation =
        () -> {
          if (release.foundLoss()) {
            future.completeExceptionally(hold.lossException());
          } else {
            future.complete(null);
          }
        };
    session.submit(release);
    return future;
  }
}
