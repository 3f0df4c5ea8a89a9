package dev.sidelock.spring.internal.hold;

import dev.sidelock.Grant;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;

/**
 * What a thread's present calls and transaction hold, and so which owner its next request has.
 *
 * <p>The owner is new for each outermost call or transaction, and again once a future has left with
 * a lock. Otherwise the thread's next task would re-enter the lock of a future that still runs.
 */
public final class ThreadHolds {
  private static final ThreadLocal<ThreadHolds> CURRENT = new ThreadLocal<>();
  private static final AtomicLong OWNERS = new AtomicLong();

  // Synchronized, because JTA may complete a transaction on another thread.
  private final Set<Held> holds = Collections.synchronizedSet(new LinkedHashSet<>());
  private String owner;
  private boolean hasEarlierOwners;

  private ThreadHolds(String owner) {
    this.owner = owner;
  }

  /** Outermost first. */
  public static List<Grant> grants() {
    ThreadHolds current = CURRENT.get();
    return current == null ? List.of() : current.snapshot().stream().map(Held::grant).toList();
  }

  static ThreadHolds current() {
    ThreadHolds current = CURRENT.get();
    return current == null || current.holds.isEmpty() ? new ThreadHolds(newOwner()) : current;
  }

  String ownerFor(Set<String> keys) {
    if (hasEarlierOwners) {
      for (Held held : snapshot()) {
        if (keys.stream().anyMatch(held.grant().tokens()::containsKey)) {
          return held.owner();
        }
      }
    }
    return owner;
  }

  void add(Held held) {
    holds.add(held);
    CURRENT.set(this);
  }

  void remove(Held held) {
    holds.remove(held);
    if (holds.isEmpty() && CURRENT.get() == this) {
      CURRENT.remove();
    }
  }

  void changeOwner() {
    owner = newOwner();
    hasEarlierOwners = true;
  }

  private List<Held> snapshot() {
    return List.of(holds.toArray(Held[]::new));
  }

  private static String newOwner() {
    return "thread-" + Thread.currentThread().getId() + "/" + OWNERS.incrementAndGet();
  }
}
