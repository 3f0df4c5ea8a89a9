package dev.sidelock.spring.internal.hold;

import dev.sidelock.Grant;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;

/**
 * What a thread's present calls and transaction hold, and so which owner its next request has.
 *
 * <p>The owner is new for each outermost call or transaction, and again while a future has a lock
 * of the present one. Otherwise the thread would re-enter the lock of a future that still runs. A
 * key that the thread took under an earlier owner is re-entered under that owner, and only that
 * key.
 */
public final class ThreadHolds {
  private static final ThreadLocal<ThreadHolds> CURRENT = new ThreadLocal<>();
  private static final AtomicLong OWNERS = new AtomicLong();

  // Synchronized, because JTA may complete a transaction on another thread.
  private final Set<Held> holds = Collections.synchronizedSet(new LinkedHashSet<>());
  private final Set<Held> futures = ConcurrentHashMap.newKeySet();
  private String owner;
  private boolean hasEarlierOwners;

  /** The keys that one owner asks for. */
  record Part(String owner, Set<String> keys) {}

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

  /** Those of {@code keys} that re-enter under one earlier owner, or else all of them. */
  Part firstPart(Set<String> keys) {
    List<Held> running = futures.isEmpty() ? List.of() : List.copyOf(futures);
    if (running.stream().anyMatch(future -> future.owner().equals(owner))) {
      owner = newOwner();
      hasEarlierOwners = true;
    }
    Map<String, Set<String>> earlier = hasEarlierOwners ? reentries(keys, running) : Map.of();
    return earlier.isEmpty()
        ? new Part(owner, keys)
        : earlier.entrySet().stream()
            .map(entry -> new Part(entry.getKey(), entry.getValue()))
            .findFirst()
            .orElseThrow();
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

  void addFuture(Held held) {
    futures.add(held);
  }

  void removeFuture(Held held) {
    futures.remove(held);
  }

  /** By earlier owner. */
  private Map<String, Set<String>> reentries(Set<String> keys, List<Held> running) {
    Map<String, Set<String>> byOwner = new LinkedHashMap<>();
    for (Held held : snapshot()) {
      for (String key : held.grant().keys()) {
        if (keys.contains(key)
            && !held.owner().equals(owner)
            && running.stream().noneMatch(future -> future.keepsOut(held, key))) {
          byOwner.computeIfAbsent(held.owner(), earlier -> new LinkedHashSet<>()).add(key);
        }
      }
    }
    return byOwner;
  }

  private List<Held> snapshot() {
    return List.of(holds.toArray(Held[]::new));
  }

  private static String newOwner() {
    return "thread-" + Thread.currentThread().getId() + "/" + OWNERS.incrementAndGet();
  }
}
