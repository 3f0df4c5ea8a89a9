package dev.sidelock.spring;

import dev.sidelock.Grant;
import dev.sidelock.spring.internal.hold.ThreadHolds;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The keys that annotations and the template hold for this thread's calls and transaction. */
public final class CurrentLocks {
  private CurrentLocks() {}

  /** The fencing token of each key; empty outside a lock. */
  public static Map<String, Long> tokens() {
    Map<String, Long> tokens = new LinkedHashMap<>();
    ThreadHolds.grants().forEach(grant -> tokens.putAll(grant.tokens()));
    return Collections.unmodifiableMap(tokens);
  }

  /**
   * A number above that of every earlier holder of the key.
   *
   * @throws IllegalStateException if this thread has not taken the key
   */
  public static long token(String key) {
    List<Grant> grants = grantsOf(key);
    return grants.get(grants.size() - 1).token(key);
  }

  /**
   * Call it before a step that no rollback undoes.
   *
   * @throws IllegalStateException if this thread has not taken the key
   * @throws dev.sidelock.LockLostException if it has lost the key
   */
  public static void assertHeld(String key) {
    grantsOf(key).forEach(Grant::ensureValid);
  }

  private static List<Grant> grantsOf(String key) {
    List<Grant> grants =
        ThreadHolds.grants().stream().filter(grant -> grant.tokens().containsKey(key)).toList();
    if (grants.isEmpty()) {
      throw new IllegalStateException(
          "this thread does not hold " + key + "; it holds " + tokens().keySet());
    }
    return grants;
  }
}
