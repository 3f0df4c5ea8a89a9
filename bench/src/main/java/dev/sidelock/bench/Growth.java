package dev.sidelock.bench;

import dev.sidelock.Grant;
import dev.sidelock.LockRequest;
import dev.sidelock.SidelockClient;
import dev.sidelock.testing.Await;
import dev.sidelock.testing.Daemon;
import dev.sidelock.testing.RedisServer;
import java.io.IOException;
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
import java.util.function.UnaryOperator;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/** The daemon's memory, and whether its cost for each operation grows with what it holds. */
final class Growth {
  private static final Duration BETWEEN_RENEWALS = Duration.ofSeconds(10);
  private static final Duration ROUND = Duration.ofMillis(500);
  private static final int ROUNDS = 5;
  private static final int AT_ONCE = 1000;

  private final Daemon daemon;
  private final SidelockClient client;
  private final Entrant.Runner runner;
  private final RedisServer redis;

  private Growth(Rig rig) throws Exception {
    redis = rig.servers().first();
    Path config =
        Files.writeString(
            redis.folder().resolve("config.toml"), "limits.connections_per_user = 20000");
    daemon = rig.daemon("--config", config.toString());
    client = daemon.client();
    runner = rig.runner(new Contender(List.of(Locks.sidelock(client)), List.of(daemon)));
  }

  static void memory() throws Exception {
    Main.table("Memory", "Figure");
    try (Rig rig = new Rig(Distance.NEAR)) {
      new Growth(rig).holdAndRelease();
      new Growth(rig).holdAsOwner();
    }
  }

  static void run() throws Exception {
    Main.table("Growth", "Figure");
    try (Rig rig = new Rig(Distance.NEAR)) {
      new Growth(rig).passingKeys();
      new Growth(rig).waiters();
      new Growth(rig).connections();
      new Growth(rig).heldKeys();
    }
  }

  private void holdAndRelease() throws Exception {
    resident("Idle");
    List<Grant> held = new ArrayList<>();
    holdUpTo(100_000, held, LockRequest::noOwner);
    CpuWatch daemonCpu = CpuWatch.of(List.of(daemon));
    CpuWatch redisCpu = CpuWatch.of(List.of(redis));
    Measure.sleep(BETWEEN_RENEWALS);
    double percent = BETWEEN_RENEWALS.toMillis() * 1e3 / 100;
    resident("100,000 locks held");
    Main.row("… at the most, while they are renewed", Sample.format(Measure.peakMegabytes(daemon)));
    Main.row("… daemon, % of a core", Sample.format(daemonCpu.micros() / percent));
    Main.row("… Redis, % of a core", Sample.format(redisCpu.micros() / percent));
    for (int from = 0; from < held.size(); from += AT_ONCE) {
      held.subList(from, from + AT_ONCE).stream()
          .map(Grant::releaseAsync)
          .toList()
          .forEach(CompletableFuture::join);
    }
    Measure.sleep(Duration.ofSeconds(5));
    resident("5 s after their release");
  }

  private void holdAsOwner() throws IOException {
    holdUpTo(100_000, new ArrayList<>(), request -> request.owner("job"));
    resident("100,000 locks held by an owner");
  }

  private void resident(String when) throws IOException {
    Main.row(when + ": daemon, MB resident", Sample.format(Measure.residentMegabytes(daemon)));
  }

  private void holdUpTo(int goal, List<Grant> held, UnaryOperator<LockRequest> options) {
    while (held.size() < goal) {
      IntStream.range(held.size(), held.size() + AT_ONCE)
          .mapToObj(n -> client.acquireAsync(options.apply(LockRequest.of("shipment:" + n))))
          .toList()
          .forEach(grant -> held.add(grant.join()));
    }
  }

  private void passingKeys() throws Exception {
    double keys = 0;
    for (int goal : List.of(100_000, 1_000_000)) {
      while (keys < goal) {
        keys += runner.run(Load.CROWD, Duration.ofSeconds(1)).perSecond();
      }
      System.gc();
      double heap = ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed() / 1e6;
      double stored = Measure.numberAfter("used_memory:", redis.command("INFO", "memory")) / 1e6;
      Main.row(
          "After " + Sample.format(keys) + " keys: MB in daemon, JVM heap, Redis; Redis keys",
          String.join(
                  ", ",
                  Sample.format(Measure.residentMegabytes(daemon)),
                  Sample.format(heap),
                  Sample.format(stored))
              + "; "
              + redis.command("DBSIZE"));
    }
  }

  private void heldKeys() throws Exception {
    List<Grant> held = new ArrayList<>();
    for (int goal : List.of(10_000, 100_000)) {
      holdUpTo(goal, held, LockRequest::noOwner);
      cost(Sample.format(goal) + " held keys");
    }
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
    for (int round = -2; round < ROUNDS; round++) {
      for (int waiters : micros.keySet()) {
        CpuWatch cpu = CpuWatch.of(List.of(daemon));
        for (int served = 0; served < cycles; served += waiters) {
          serveLine(waiters);
        }
        if (round >= 0) {
          micros.get(waiters).add(cpu.micros() / cycles);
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
      micros.add(runner.run(Load.CROWD, ROUND).daemonMicros());
    }
    Main.row(name + ": daemon µs a cycle", new Sample(micros.build()));
  }
}
