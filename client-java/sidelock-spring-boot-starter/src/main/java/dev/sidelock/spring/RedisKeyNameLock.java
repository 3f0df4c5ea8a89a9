package dev.sidelock.spring;

/** An argument that says for itself which requests {@link RepeatLock} counts as the same. */
public interface RedisKeyNameLock {
  /** Replaces the URI and the digest in the key. It must not be empty. */
  String getRedisKeyName();
}
