package dev.sidelock.testing;

import java.time.Duration;
import java.util.concurrent.Callable;

/** Waits for a condition, with a deadline that a loaded machine can meet. */
public final class Await {
  public static final Duration PATIENCE = Duration.ofSeconds(30);

  private Await() {}

  public static void eventually(String what, Callable<Boolean> condition) {
    long began = System.nanoTime();
    try {
      while (!condition.call()) {
        if (System.nanoTime() - began > PATIENCE.toNanos()) {
          throw new AssertionError("gave up waiting until " + what);
        }
        Thread.sleep(5);
      }
    } catch (Exception e) {
      throw new AssertionError("failed while waiting until " + what, e);
    }
  }
}
