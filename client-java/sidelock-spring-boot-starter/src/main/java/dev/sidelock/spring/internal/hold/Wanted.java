package dev.sidelock.spring.internal.hold;

import dev.sidelock.LockFailedException;
import dev.sidelock.LockRequest;
import dev.sidelock.spring.OnLockFailure;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.function.UnaryOperator;

/**
 * The lock that one call wants.
 *
 * @param keys may be empty, which locks nothing
 * @param types the order types or the lock's name, for the meters
 * @param options sets the wait, the lease and the kind of lock
 * @param refusal makes what is thrown for a busy lock
 */
public record Wanted(
    Set<String> keys,
    List<String> types,
    UnaryOperator<LockRequest> options,
    OnLockFailure onBusy,
    UnaryOperator<LockFailedException> refusal) {
  public Wanted(
      Set<String> keys,
      List<String> types,
      UnaryOperator<LockRequest> options,
      OnLockFailure onBusy) {
    this(keys, types, options, onBusy, UnaryOperator.identity());
  }

  Wanted without(Set<String> taken) {
    Set<String> rest = new LinkedHashSet<>(keys);
    rest.removeAll(taken);
    return new Wanted(rest, types, options, onBusy, refusal);
  }
}
