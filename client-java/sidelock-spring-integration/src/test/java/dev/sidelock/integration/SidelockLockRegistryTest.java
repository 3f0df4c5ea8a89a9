package dev.sidelock.integration;

import static dev.sidelock.testing.Await.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.sidelock.SidelockClient;
import dev.sidelock.testing.Background;
import dev.sidelock.testing.Daemon;
import dev.sidelock.testing.RedisServer;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeoutException;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.springframework.context.support.GenericApplicationContext;
import org.springframework.integration.aggregator.AggregatingMessageHandler;
import org.springframework.integration.aggregator.DefaultAggregatingMessageGroupProcessor;
import org.springframework.integration.channel.QueueChannel;
import org.springframework.integration.support.MessageBuilder;
import org.springframework.integration.support.leader.LockRegistryLeaderInitiator;

class SidelockLockRegistryTest {
  @AutoClose final RedisServer redis = RedisServer.start();
  @AutoClose final Daemon daemon = Daemon.on(redis, "30s");
  final SidelockClient observer = daemon.client();
  final SidelockLockRegistry here = new SidelockLockRegistry(daemon.client(), "orders");
  final SidelockLockRegistry there = new SidelockLockRegistry(daemon.client(), "orders");

  @Test
  void executeLockedReentersAndExcludesOthers() throws Exception {
    here.executeLocked(
        "1",
        () -> {
          assertThat(here.executeLocked("1", () -> redis.command("KEYS", "orders:*")))
              .isEqualTo("orders:1");
          assertThatThrownBy(() -> there.executeLocked("1", Duration.ofMillis(50), () -> "ran"))
              .isInstanceOf(TimeoutException.class);
        });

    assertThat(there.obtain("1").tryLock()).isTrue();
  }

  @Test
  void aKeyMustBeAString() {
    assertThatThrownBy(() -> here.obtain(new Object()))
        .isInstanceOf(IllegalArgumentException.class);
  }

  @Test
  void anAggregatorCollectsMessagesFromManyThreads() throws Exception {
    QueueChannel output = new QueueChannel();
    AggregatingMessageHandler aggregator =
        new AggregatingMessageHandler(new DefaultAggregatingMessageGroupProcessor());
    aggregator.setLockRegistry(here);
    aggregator.setOutputChannel(output);
    aggregator.setBeanFactory(new GenericApplicationContext().getBeanFactory());
    aggregator.afterPropertiesSet();

    Background.together(
        20,
        i ->
            Executors.callable(
                () ->
                    aggregator.handleMessage(
                        MessageBuilder.withPayload(i)
                            .pushSequenceDetails("order", i + 1, 20)
                            .build())));

    assertThat((List<?>) output.receive(0).getPayload()).hasSize(20).doesNotHaveDuplicates();
  }

  @Test
  void aLeaderStepsDownWhenItsLockIsTakenAway() {
    LockRegistryLeaderInitiator first = candidate(here);
    eventually("the first leads", first.getContext()::isLeader);
    LockRegistryLeaderInitiator second = candidate(there);
    eventually("the second waits", () -> observer.status().waiting() == 1);

    daemon.cli("release", "--force", "orders:leader");

    eventually("the second leads", second.getContext()::isLeader);
    eventually("the first has stepped down", () -> !first.getContext().isLeader());
    second.stop();
    eventually("the first leads again", first.getContext()::isLeader);
    first.stop();
  }

  private static LockRegistryLeaderInitiator candidate(SidelockLockRegistry locks) {
    LockRegistryLeaderInitiator candidate = new LockRegistryLeaderInitiator(locks);
    candidate.setBusyWaitMillis(500);
    candidate.start();
    return candidate;
  }
}
