package dev.sidelock;

import static dev.sidelock.Clock.nanos;
import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Test;

class ChecksTest {
  @Test
  void aHolderThatWokeInTimeKeepsHalfOfItsGrace() {
    assertEquals(nanos(2200), verdictAt(400, 1900));
    assertEquals(nanos(2200), verdictAt(400, 2050));
    assertEquals(nanos(3150), verdictAt(400, 2150));
    assertEquals(nanos(2900), verdictAt(4700, 1900));
  }

  private static long verdictAt(long grace, long woke) {
    return Checks.verdictAt(nanos(2000), nanos(grace), nanos(woke) + Watcher.AFTER_PAUSE);
  }
}
