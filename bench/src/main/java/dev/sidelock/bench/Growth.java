package dev.sidelock.bench;

import dev.sidelock.Grant;
import dev.sidelock.LockRequest;
import dev.sidelock.SidelockClient;
import dev.sidelock.testing.Await;
import dev.sidelock.testing.Daemon;
import java.lang.management.ManagementFactory;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/** The daemon's memory, and whether its cost for each operation grows with what it holds. */
final class Growth {
  private static final Duration LEASE = Duration.ofSeconds(30);
  private static final int ROUNDS = 5;

  private final Rig rig;
  private final Daemon daemon;
  private final SidelockClient client;
  private final Contender contender;

  private Growth(Rig rig) throws Exception {
    this.rig = rig;
    Path config =
        Files.writeString(
            rig.redis.folder().resolve("config.toml"), "limits.connections_per_user = 20000");
    daemon = rig.daemon("--store", rig.url(), "--config", config.toString());
    client = daemon.client();
    contender = new Contender("sidelock", List.of(Rig.sidelock(client)));
  }

  static void run() throws Exception {
    Main.table("Growth", "Figure");
    try (Rig rig = new Rig(false)) {
      new Growth(rig).passingKeys();
      new Growth(rig).waiters();
      new Growth(rig).connections();
      new Growth(rig).heldKeys();
    }
  }

  private void passingKeys() throws Exception {
    Await.eventually("the store is up", () -> client.status().stores().get(0).isUp());
    Main.row("Idle daemon, MB resident", Sample.format(Measure.residentMegabytes(daemon)));
    double keys = 0;
    for (int goal : List.of(500_000, 5_500_000)) {
      while (keys < goal) {
        keys += new Load(1, 64, 1).run(contender, Duration.ofSeconds(1), rig.redis).perSecond();
      }
      System.gc();
      double heap = ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed() / 1e6;
      double redis = Measure.numberAfter("used_memory:", rig.redis.command("INFO", "memory")) / 1e6;
      Main.row(
          "After " + Sample.format(keys) + " keys: MB in daemon, JVM heap, Redis; Redis keys",
          String.join(
                  ", ",
                  Sample.format(Measure.residentMegabytes(daemon)),
                  Sample.format(heap),
                  Sample.format(redis))
              + "; "
              + rig.redis.command("DBSIZE"));
    }
  }

  private void heldKeys() throws Exception {
    List<Grant> held = new ArrayList<>();
    for (int goal : List.of(10_000, 100_000)) {
      while (held.size() < goal) {
        IntStream numbers = IntStream.range(held.size(), held.size() + 1000);
        numbers
            .mapToObj(n -> client.acquireAsync(LockRequest.of("shipment:" + n)))
            .toList()
            .forEach(grant -> held.add(grant.join()));
      }
      cost(Sample.format(goal) + " held keys");
    }
    double daemonBefore = Measure.cpuMicros(daemon);
    double redisBefore = Measure.cpuMicros(rig.redis);
    Measure.sleep(LEASE);
    double percent = LEASE.toMillis() * 1e3 / 100;
    Main.row("100,000 held: daemon, MB resident", Sample.format(Measure.residentMegabytes(daemon)));
    Main.row(
        "100,000 held: daemon, % of a core",
        Sample.format((Measure.cpuMicros(daemon) - daemonBefore) / percent));
    Main.row(
        "100,000 held: Redis, % of a core",
        Sample.format((Measure.cpuMicros(rig.redis) - redisBefore) / percent));
    held.forEach(Grant::ensureValid);
  }

  private void connections() throws Exception {
    List<SocketChannel> open = new ArrayList<>();
    for (int goal : List.of(1000, 10_000)) {
      while (open.size() < goal) {
        open.add(SocketChannel.open(UnixDomainSocketAddress.of(daemon.socket())));
      }
      Await.eventually(
          "all are accepted",
          () ->
              Measure.numberAfter(
                      "\"connections\":", daemon.cli("status", "--json").replace(',', ' '))
                  > goal);
      cost(Sample.format(goal) + " connections");
    }
    for (SocketChannel channel : open) {
      channel.close();
    }
  }

  /**
   * The lengths take turns at as many cycles, because the time that the daemon polls counts too.
   */
  private void waiters() throws Exception {
    int cycles = 10_000;
    Map<Integer, DoubleStream.Builder> micros =
        new TreeMap<>(Map.of(1000, DoubleStream.builder(), cycles, DoubleStream.builder()));
    for (int round = -ROUNDS; round < ROUNDS; round++) {
      for (int waiters : micros.keySet()) {
        double before = Measure.cpuMicros(daemon);
        for (int served = 0; served < cycles; served += waiters) {
          serveLine(waiters);
        }
        if (round >= 0) {
          micros.get(waiters).add((Measure.cpuMicros(daemon) - before) / cycles);
        }
      }
    }
    micros.forEach(
        (waiters, costs) ->
            Main.row(
                Sample.format(waiters) + " waiters on one key: daemon µs a cycle",
                new Sample(costs.build())));
  }

  private void serveLine(int waiters) throws InterruptedException {
    LockRequest request = LockRequest.of("order:hot").waitForever().noOwner();
    Grant first = client.acquire(request);
    List<CompletableFuture<Void>> line =
        IntStream.range(0, waiters)
            .mapToObj(n -> client.acquireAsync(request).thenCompose(Grant::releaseAsync))
            .toList();
    first.release();
    line.forEach(CompletableFuture::join);
  }

  private void cost(String name) throws Exception {
    DoubleStream.Builder micros = DoubleStream.builder();
    for (int round = 0; round < ROUNDS; round++) {
      double before = Measure.cpuMicros(daemon);
      double cycles =
          new Load(1, 64, 1).run(contender, Duration.ofSeconds(1), rig.redis).perSecond();
      micros.add((Measure.cpuMicros(daemon) - before) / cycles);
    }
    Main.row(name + ": daemon µs a cycle", new Sample(micros.build()));
  }
}
