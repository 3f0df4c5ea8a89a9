package dev.sidelock.springtest;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.sidelock.LockFailedException;
import dev.sidelock.LockLostException;
import dev.sidelock.spring.LockBlock;
import dev.sidelock.spring.OnLockFailure;
import dev.sidelock.spring.SidelockTemplate;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(App.class)
class TemplateTest {
  private final SidelockTemplate locks = App.bean(SidelockTemplate.class);

  @Test
  void itMakesTheKeysOfTheAnnotations() {
    assertThat(
            locks
                .orderIds("transfer", "1, 2")
                .andOrderNumbers("outbound", List.of("O-3"))
                .call(App::held))
        .containsExactlyInAnyOrder("transfer:TR-1", "transfer:TR-2", "outbound:O-3");
    assertThat(locks.orderNumbers("transfer", "TR-1").andOrderIds("shipment", 4L).call(App::held))
        .containsExactlyInAnyOrder("transfer:TR-1", "shipment:4");
    assertThat(locks.named("stock", List.of("a,b", 5)).call(App::held))
        .containsExactlyInAnyOrder("stock:a,b", "stock:5");
    assertThatIllegalArgumentException().isThrownBy(() -> locks.named("stock", null));
    assertThatIllegalArgumentException().isThrownBy(() -> locks.orderIds(null, 1));
  }

  @Test
  void itReentersAnAnnotatedMethodsLock() {
    App.bean(LockOrderTest.Orders.class)
        .ship(
            1,
            () -> {
              assertThat(locks.orderIds("shipment", 1).call(() -> "entered")).isEqualTo("entered");
              assertThat(App.isFree("shipment:1")).isFalse();
            });
  }

  @Test
  void aCheckedExceptionPassesThrough() {
    assertThatThrownBy(
            () ->
                locks
                    .named("block")
                    .run(
                        () -> {
                          throw new IOException();
                        }))
        .isExactlyInstanceOf(IOException.class);
    assertThat(App.isFree("block")).isTrue();
  }

  @Test
  void aBusyBlockThrowsIsSkippedOrRunsUnlocked() {
    LockBlock block = locks.named("block");
    App.whileTaken(
        "block",
        () -> {
          assertThatExceptionOfType(LockFailedException.class)
              .isThrownBy(() -> block.run(() -> {}));
          assertThat(block.onLockFailure(OnLockFailure.IGNORE).call(App::held)).isNull();
          assertThat(block.onLockFailure(OnLockFailure.CONTINUE).call(App::held)).isEmpty();
        });
  }

  @Test
  void itHoldsForAFutureAndReportsALoss() {
    CompletableFuture<String> work = new CompletableFuture<>();
    CompletableFuture<String> result = locks.named("block").call(() -> work);
    assertThat(App.isFree("block")).isFalse();
    work.complete("done");
    assertThat(result).isCompletedWithValue("done");

    assertThatExceptionOfType(LockLostException.class)
        .isThrownBy(
            () ->
                locks
                    .named("short")
                    .expire(Duration.ofMillis(50))
                    .run(() -> App.awaitLoss("short")));
  }
}
