package dev.sidelock.interop;

import static org.assertj.core.api.Assertions.assertThat;

import dev.sidelock.Grant;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** Locks that Redisson 3.10 lacks. */
class NewerKindsTest {
  @AutoClose static final Fleet fleet = new Fleet();

  @Test
  void fencedSpinAndNonReentrantLocksTakeTurnsWithSidelock() throws Exception {
    fleet.assertTakesTurnsWith(fleet.redisson.getFencedLock("fenced"), "fenced");
    fleet.assertTakesTurnsWith(fleet.redisson.getSpinLock("spin"), "spin");
    fleet.assertTakesTurnsWith(fleet.redisson.getNonReentrantLock("once"), "once");
  }

  @Test
  void theTokensOfAFencedLockAreNotComparableWithOurs() throws Exception {
    Grant earlier = fleet.awaitSidelock("token");
    earlier.release();

    assertThat(fleet.redisson.getFencedLock("token").lockAndGetToken()).isLessThan(earlier.token());
  }

  @Test
  void aGroupLockEntersAKeyThatSidelockHolds() throws Exception {
    fleet.awaitSidelock("group");

    assertThat(fleet.redisson.getMultiLock("group", List.<Object>of(1, 2)).tryLock()).isTrue();
  }
}
