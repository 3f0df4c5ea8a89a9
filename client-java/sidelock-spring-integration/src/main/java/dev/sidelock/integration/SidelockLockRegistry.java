package dev.sidelock.integration;

import dev.sidelock.SidelockClient;
import dev.sidelock.SidelockLock;
import java.util.Objects;
import org.springframework.integration.support.locks.LockRegistry;

/**
 * Spring Integration's locks, at the keys {@code <registryKey>:<lockKey>}. They are re-entrant and
 * renewed until unlocked. Nothing is cached for a key, so there is nothing to expire.
 */
public final class SidelockLockRegistry implements LockRegistry {
  private final SidelockClient client;
  private final String prefix;

  public SidelockLockRegistry(SidelockClient client, String registryKey) {
    this.client = Objects.requireNonNull(client, "client");
    prefix = Objects.requireNonNull(registryKey, "registryKey") + ":";
  }

  /** Takes only a string, since another object's text may differ from process to process. */
  @Override
  public SidelockLock obtain(Object lockKey) {
    if (!(lockKey instanceof String key)) {
      throw new IllegalArgumentException(
          "a lock key must be a String, and this is not: " + lockKey);
    }
    return client.getLock(prefix + key);
  }
}
