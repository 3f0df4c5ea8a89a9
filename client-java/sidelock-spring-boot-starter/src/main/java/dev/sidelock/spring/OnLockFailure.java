package dev.sidelock.spring;

/** What a call does when its lock is busy. A deadlock or an unreachable store always throws. */
public enum OnLockFailure {
  /** Throws {@link dev.sidelock.LockFailedException}. */
  THROW_EXCEPTION,
  /** Skips the method, and returns null, zero, false, an empty optional or a completed future. */
  IGNORE,
  /** Runs the method without the lock, which is logged and counted. */
  CONTINUE
}
