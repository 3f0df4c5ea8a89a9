package dev.sidelock.springtest;

import static dev.sidelock.testing.Await.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.sidelock.DeadlockException;
import dev.sidelock.Grant;
import dev.sidelock.LockFailedException;
import dev.sidelock.LockRequest;
import dev.sidelock.RequestRefusedException;
import dev.sidelock.SidelockClient;
import dev.sidelock.spring.CurrentLocks;
import dev.sidelock.spring.LockBlock;
import dev.sidelock.spring.LockOrder;
import dev.sidelock.spring.RedisKeyNameLock;
import dev.sidelock.spring.RepeatLock;
import dev.sidelock.spring.SidelockTemplate;
import dev.sidelock.spring.WithLock;
import dev.sidelock.testing.Await;
import dev.sidelock.testing.Daemon;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.mock.web.MockHttpServletRequest;
import org.springframework.stereotype.Component;
import org.springframework.web.context.request.RequestContextHolder;
import org.springframework.web.context.request.ServletRequestAttributes;

@ExtendWith(App.class)
class KindsTest {
  @Component
  static class Warehouse {
    @WithLock(name = "prices", shared = true)
    void readPrices(Runnable work) {
      work.run();
    }

    @LockOrder(orderType = "shipment", fieldId = "#id", shared = true)
    void print(long id, Runnable work) {
      work.run();
    }

    @WithLock(name = "carrier", permits = 2)
    void callCarrier(Runnable work) {
      work.run();
    }

    @LockOrder(orderType = "carrier", fieldId = "#id", permits = 2)
    void book(long id, Runnable work) {
      work.run();
    }

    @WithLock(name = "dock", key = "1", fair = true, acquireTimeout = "30s")
    long queueByName() {
      return CurrentLocks.token("dock:1");
    }

    @LockOrder(orderType = "dock", fieldId = "1", fair = true, waitTime = 30)
    long queueByOrder() {
      return CurrentLocks.token("dock:1");
    }

    @LockOrder(orderType = "bin", fieldId = "#id", waitTime = 30)
    void bin(String id, Runnable work) {
      work.run();
    }
  }

  private final Warehouse warehouse = App.bean(Warehouse.class);
  private final SidelockTemplate locks = App.bean(SidelockTemplate.class);

  @Test
  void aSharedLockAdmitsReadersAndNoWriter() {
    warehouse.readPrices(() -> assertShared("prices"));
    warehouse.print(1, () -> assertShared("shipment:1"));
    locks.named("prices").shared().run(() -> assertShared("prices"));
  }

  @Test
  void aCountedLockAdmitsSoManyHolders() {
    LockRequest permit = LockRequest.of("carrier").permits(2);
    Grant first = App.rival.acquireAsync(permit).join();

    warehouse.callCarrier(() -> assertThat(App.isFree(permit)).isFalse());
    locks.named("carrier").permits(2).run(() -> assertThat(App.isFree(permit)).isFalse());

    assertThat(App.isFree(permit)).isTrue();
    first.release();
  }

  @Test
  void anOrderMayHavePermitsToo() {
    LockRequest permit = LockRequest.of("carrier:1").permits(2);
    Grant first = App.rival.acquireAsync(permit).join();

    warehouse.book(1, () -> assertThat(App.isFree(permit)).isFalse());

    first.release();
  }

  @Test
  void fairLocksServeHostsInArrivalOrder() {
    LockRequest fair = LockRequest.of("dock:1").fair().waitFor(Await.PATIENCE);
    Supplier<Long> elsewhere =
        () -> {
          try (Grant grant = App.rival.acquireAsync(fair).join()) {
            return grant.token();
          }
        };
    Supplier<Long> template =
        () ->
            locks
                .named("dock", 1)
                .fair()
                .waitFor(Await.PATIENCE)
                .call(() -> CurrentLocks.token("dock:1"));
    Grant first = App.rival.acquireAsync(fair).join();
    List<CompletableFuture<Long>> tokens = new ArrayList<>();
    for (Supplier<Long> waiter :
        List.of(
            warehouse::queueByName,
            elsewhere,
            warehouse::queueByOrder,
            elsewhere,
            template,
            elsewhere)) {
      tokens.add(App.inBackground(waiter));
      eventually("it has queued", () -> queued() == tokens.size());
    }

    first.release();

    assertThat(tokens.stream().map(CompletableFuture::join).toList()).isSorted();
  }

  @Test
  void nestedLocksInOppositeOrdersFailAtOnceWithTheCycle() {
    AtomicReference<CompletableFuture<Throwable>> other = new AtomicReference<>();

    warehouse.bin(
        "A",
        () -> {
          other.set(
              App.inBackground(
                  () ->
                      catchThrowable(
                          () -> warehouse.bin("B", () -> warehouse.bin("A", () -> {})))));
          // The request for B counts as waiting too, until Redis has answered it.
          eventually(
              "the other holds B", () -> App.bean(SidelockClient.class).status().grants() == 2);
          App.awaitWaiters(1);
          assertThatExceptionOfType(DeadlockException.class)
              .isThrownBy(() -> warehouse.bin("B", () -> {}))
              .withMessageContainingAll("bin:A", "bin:B");
        });

    assertThat(other.get().join()).isNull();
  }

  static class Payments {
    @LockOrder(orderType = "payment", fieldId = "1", store = "payments")
    void byOrder(Runnable work) {
      work.run();
    }

    @RepeatLock(concatUserId = false, store = "payments")
    void bySubmit(RedisKeyNameLock form, Runnable work) {
      work.run();
    }

    @WithLock(name = "payment", key = "1", store = "${shop.store:payments}")
    void byName(Runnable work) {
      work.run();
    }
  }

  @Test
  void aNamedStoreTakesTheLockInPlaceOfTheDefault(@TempDir Path folder) throws IOException {
    String stores = "[stores.default]\nurl = 'embedded'\n[stores.payments]\nurl = '%s'\n";
    Path config =
        Files.writeString(folder.resolve("sidelock.toml"), stores.formatted(App.redis.url()));
    Runnable isInRedis = () -> assertThat(App.isFree("payment:1")).isFalse();
    try (Daemon daemon = Daemon.start("--config", config.toString())) {
      SidelockClient probe = daemon.client();
      eventually("Redis is up", () -> probe.status().stores().get(1).isUp());
      App.small()
          .withPropertyValues("sidelock.socket=" + daemon.socket())
          .withBean(Payments.class)
          .run(
              app -> {
                LockBlock block = app.getBean(SidelockTemplate.class).orderIds("payment", 1);
                app.getBean(Payments.class).byOrder(isInRedis);
                app.getBean(Payments.class).byName(isInRedis);
                RequestContextHolder.setRequestAttributes(
                    new ServletRequestAttributes(new MockHttpServletRequest()));
                try {
                  app.getBean(Payments.class).bySubmit(() -> "payment:1", isInRedis);
                } finally {
                  RequestContextHolder.resetRequestAttributes();
                }
                block.store("payments").run(isInRedis::run);
                block.run(() -> assertThat(App.isFree("payment:1")).isTrue());
                assertThatExceptionOfType(RequestRefusedException.class)
                    .isThrownBy(() -> block.store("typo").run(() -> {}))
                    .withMessageContaining("typo");
                block.run(() -> assertFutureKeepsItsThreadOut(block.store("payments")));
              });
    }
  }

  private static void assertFutureKeepsItsThreadOut(LockBlock block) {
    CompletableFuture<String> work = new CompletableFuture<>();
    block.call(() -> work);
    assertThatExceptionOfType(LockFailedException.class).isThrownBy(() -> block.call(() -> work));
    work.complete("done");
  }

  @Test
  void anUpgradeFromSharedIsADeadlock() {
    warehouse.readPrices(
        () ->
            assertThatExceptionOfType(DeadlockException.class)
                .isThrownBy(() -> locks.named("prices").waitFor(Await.PATIENCE).run(() -> {})));
  }

  private static int queued() {
    return Integer.parseInt(App.redis.command("ZCOUNT", "sidelock:queue:{dock:1}", "0", "+inf"));
  }

  private static void assertShared(String key) {
    assertThat(App.isFree(LockRequest.of(key).shared())).isTrue();
    assertThat(App.isFree(key)).isFalse();
  }
}
