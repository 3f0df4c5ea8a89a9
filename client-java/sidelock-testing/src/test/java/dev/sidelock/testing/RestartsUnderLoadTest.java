package dev.sidelock.testing;

import static dev.sidelock.testing.Await.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.sidelock.Grant;
import dev.sidelock.LockRequest;
import dev.sidelock.SidelockClient;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Isolated;

@Isolated
class RestartsUnderLoadTest {
  @AutoClose final RedisServer redis = RedisServer.start();
  @AutoClose final Daemon daemon = Daemon.on(redis, "30s");
  final SidelockClient client = daemon.client();
  final AtomicInteger cycles = new AtomicInteger();
  final AtomicBoolean over = new AtomicBoolean();

  @Test
  void noLockIsLostAndNoneOverlaps() throws Exception {
    Grant held = client.acquire(LockRequest.of("held"));
    AtomicInteger round = new AtomicInteger();
    Set<String> inside = ConcurrentHashMap.newKeySet();
    Background<List<Object>> load =
        Background.start(() -> Background.together(8, i -> () -> work(round, i % 3, inside)));

    while (round.get() < 20) {
      int before = cycles.get();
      eventually("the work goes on", () -> cycles.get() > before + 20 || load.isDone());
      (round.get() % 2 == 0 ? (Runnable) daemon::kill : (Runnable) daemon::stop).run();
      round.incrementAndGet();
      daemon.startAgain();
    }
    over.set(true);

    load.result();
    assertThat(held.isValid()).isTrue();
    held.release();
  }

  // A killed daemon can leave a key that it never reported taken for one lease, so keys move on.
  private Object work(AtomicInteger round, int lane, Set<String> inside) throws Exception {
    while (!over.get()) {
      String key = round.get() + ":" + lane;
      Optional<Grant> grant = client.tryAcquire(LockRequest.of(key).waitFor(Duration.ofMillis(50)));
      if (grant.isPresent()) {
        assertThat(inside.add(key)).as("alone in " + key).isTrue();
        Thread.sleep(1);
        inside.remove(key);
        grant.get().release();
        cycles.incrementAndGet();
      }
    }
    return null;
  }
}
