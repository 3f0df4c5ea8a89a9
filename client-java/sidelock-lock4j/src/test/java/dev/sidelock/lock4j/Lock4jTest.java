package dev.sidelock.lock4j;

import static dev.sidelock.testing.Await.PATIENCE;
import static dev.sidelock.testing.Await.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.baomidou.lock.LockInfo;
import com.baomidou.lock.LockTemplate;
import com.baomidou.lock.annotation.Lock4j;
import com.baomidou.lock.exception.LockException;
import com.baomidou.lock.exception.LockFailureException;
import com.baomidou.lock.executor.LockExecutor;
import dev.sidelock.Grant;
import dev.sidelock.LockRequest;
import dev.sidelock.LockUnavailableException;
import dev.sidelock.SidelockClient;
import dev.sidelock.testing.Background;
import dev.sidelock.testing.Daemon;
import dev.sidelock.testing.RedisServer;
import java.time.Duration;
import java.util.function.Supplier;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.springframework.boot.Banner;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Import;
import org.springframework.core.annotation.Order;

/** An application that knows only Lock4j. */
class Lock4jTest {
  @AutoClose static final RedisServer redis = RedisServer.start();
  @AutoClose static final Daemon daemon = Daemon.on(redis, "30s");
  @AutoClose static final ConfigurableApplicationContext app = start(daemon);
  final Orders orders = app.getBean(Orders.class);
  final LockTemplate template = app.getBean(LockTemplate.class);
  final SidelockClient other = daemon.client();

  @Test
  void keysAreLock4jsOwnAndAreFreeAfterTheCall() {
    assertThat(orders.pay(42, null, () -> redis.command("KEYS", "*pay*")))
        .isEqualTo("lock4j:pay#42.null");
    assertThat(orders.unnamed(() -> redis.command("KEYS", "*unnamed*")))
        .isEqualTo("lock4j:" + Orders.class.getName() + "unnamed#");
    assertThat(redis.command("KEYS", "*pay*")).isEmpty();
  }

  @Test
  void aBusyKeyIsALockFailureAndTheMethodDoesNotRun() throws Exception {
    Grant grant = other.acquire(LockRequest.of("lock4j:pay#1.x"));

    assertThatThrownBy(() -> orders.pay(1, "x", () -> "ran"))
        .isExactlyInstanceOf(LockFailureException.class);
    grant.release();
  }

  @Test
  void aCallWaitsForTheHolder() throws Exception {
    Grant grant = other.acquire(LockRequest.of("lock4j:leased#1"));
    Background<String> call = Background.start(() -> orders.leased(1, () -> "ran"));
    eventually("it waits", () -> other.status().waiting() == 1);

    grant.release();

    assertThat(call.result()).isEqualTo("ran");
    assertThat(redis.command("EXISTS", "lock4j:leased#1")).isEqualTo("0");
  }

  @Test
  void aNestedCallReentersAndLeavesTheOuterLock() {
    Supplier<String> nested =
        () -> orders.leased(2, () -> "") + redis.command("EXISTS", "lock4j:leased#2");

    assertThat(orders.leased(2, nested)).isEqualTo("1");
    assertThat(orders.throttled(9, () -> orders.leased(2, nested))).isEqualTo("1");
  }

  @Test
  void withoutAutoReleaseEvenTheSameThreadIsRefusedUntilTheLockExpires() throws Exception {
    orders.throttled(1, () -> "ran");

    assertThatThrownBy(() -> orders.throttled(1, () -> "ran"))
        .isInstanceOf(LockFailureException.class);
    other.acquire(LockRequest.of("lock4j:throttled#1").waitFor(PATIENCE)).release();
    assertThat(orders.throttled(1, () -> "ran")).isEqualTo("ran");
  }

  @Test
  void anUnreleasedLockOutlivesTheApplication() throws Exception {
    try (ConfigurableApplicationContext brief = start(daemon)) {
      assertThat(brief.getBean(LockTemplate.class).lock("left", 600_000, 0)).isNotNull();
    }

    assertThat(other.tryAcquire(LockRequest.of("left").waitFor(Duration.ofMillis(200)))).isEmpty();
  }

  @Test
  void theTemplateAddsNoPrefixAndReportsALostLock() {
    LockInfo lock = template.lock("bare");

    assertThat(redis.command("DEL", "bare")).isEqualTo("1");
    assertThat(template.releaseLock(lock)).isFalse();
  }

  @Test
  void anInterruptIsALockExceptionAndStaysSet() {
    Thread.currentThread().interrupt();

    assertThatThrownBy(() -> template.lock("interrupted")).isExactlyInstanceOf(LockException.class);
    assertThat(Thread.interrupted()).isTrue();
  }

  @Test
  void anExecutorThatIsAskedForByNameIsStillUsed() {
    assertThat(template.lock("named", 0, 0, OldExecutor.class).getLockInstance()).isEqualTo("old");
  }

  @Test
  void anUnavailableStoreIsALockExceptionAndNoFailureToLock() {
    try (Daemon embedded = Daemon.start();
        ConfigurableApplicationContext strict =
            start(embedded, "--sidelock.requireClusterScope=true")) {
      assertThatThrownBy(() -> strict.getBean(Orders.class).unnamed(() -> "ran"))
          .isExactlyInstanceOf(LockException.class)
          .hasCauseInstanceOf(LockUnavailableException.class);
    }
  }

  static ConfigurableApplicationContext start(Daemon on, String... arguments) {
    return new SpringApplicationBuilder(App.class)
        .bannerMode(Banner.Mode.OFF)
        .properties("sidelock.socket=" + on.socket(), "logging.level.root=warn")
        .run(arguments);
  }

  @EnableAutoConfiguration
  @Import({Orders.class, OldExecutor.class})
  static class App {}

  static class Orders {
    @Lock4j(
        name = "pay",
        keys = {"#id", "#part"},
        acquireTimeout = 0)
    public String pay(long id, String part, Supplier<String> work) {
      return work.get();
    }

    @Lock4j
    public String unnamed(Supplier<String> work) {
      return work.get();
    }

    @Lock4j(name = "leased", keys = "#id", expire = 600_000, acquireTimeout = 30_000)
    public String leased(long id, Supplier<String> work) {
      return work.get();
    }

    @Lock4j(
        name = "throttled",
        keys = "#id",
        expire = 2000,
        acquireTimeout = 0,
        autoRelease = false)
    public String throttled(long id, Supplier<String> work) {
      return work.get();
    }
  }

  /** Has the order of Lock4j's Redisson executor. */
  @Order(100)
  static class OldExecutor implements LockExecutor<String> {
    @Override
    public String acquire(String key, String value, long expire, long acquireTimeout) {
      return "old";
    }

    @Override
    public boolean releaseLock(String key, String value, String lock) {
      return true;
    }
  }
}
