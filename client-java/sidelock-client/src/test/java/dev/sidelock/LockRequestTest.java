package dev.sidelock;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.time.Duration;
import org.junit.jupiter.api.Test;

class LockRequestTest {
  private final LockRequest request = LockRequest.of("a");

  @Test
  void mistakesAreNamed() {
    assertThatThrownBy(LockRequest::of).hasMessageContaining("at least one key");
    assertThatThrownBy(() -> LockRequest.of("a", null)).hasMessage("a key is null");
    assertThatThrownBy(() -> LockRequest.of("")).hasMessage("a key is empty");
    assertThatThrownBy(() -> LockRequest.of("a📦".substring(0, 2)))
        .hasMessageContaining("surrogate");
    assertThatThrownBy(() -> request.waitFor(Duration.ofMillis(-1)))
        .hasMessageContaining("negative");
    assertThatThrownBy(() -> request.lease(Duration.ZERO)).hasMessageContaining("lease");
    assertThatThrownBy(() -> request.permits(0)).hasMessageContaining("permit");
    assertThatThrownBy(() -> request.shared().permits(2)).hasMessageContaining("not both");
    assertThatThrownBy(() -> request.permits(2).shared()).hasMessageContaining("not both");
  }

  @Test
  void keysKeepTheirOrderAndCountOnce() {
    assertThat(LockRequest.of("📦", "a", "📦").keys()).containsExactly("📦", "a");
  }

  @Test
  void anOptionLeavesTheOriginalAloneAndRoundsTimesUp() {
    assertThat(request.lease(Duration.ofNanos(1)).options.leaseMillis).isOne();
    assertThat(request.options.leaseMillis).isZero();
  }
}
