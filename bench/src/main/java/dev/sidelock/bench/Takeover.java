package dev.sidelock.bench;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.FutureTask;
import java.util.function.Supplier;
import java.util.stream.DoubleStream;

/** The time from {@code kill -9} of a holder until a waiter on another host has its key. */
final class Takeover {
  private static final String KEY = "order:1";
  private static final int KILLS = 100;

  /** Each costs most of a lease. */
  private static final int REDISSON_KILLS = 1;

  private Takeover() {}

  static void run() throws Exception {
    Main.table("Killed holder", "Kills", "Median ms", "p99 ms", "Worst ms");
    for (boolean delayed : List.of(false, true)) {
      try (Rig rig = new Rig(delayed)) {
        Object socket = rig.daemonOnRedis().socket();
        Locks waiter = Rig.sidelock(rig.daemonOnRedis().client());
        String setting = ", " + Main.setting(delayed);
        time(
            "sidelock, a small process" + setting,
            2 * KILLS,
            () -> Helper.nativePart("hold", socket, KEY),
            waiter);
        time(
            "sidelock, a JVM" + setting,
            KILLS,
            () -> Helper.java(Worker.class, socket, "hold", KEY),
            waiter);
        time(
            "Redisson" + setting,
            REDISSON_KILLS,
            () -> Helper.java(Worker.class, rig.url(), "hold", KEY),
            Locks.oneByOne(rig.redisson()::getLock));
      }
    }
  }

  private static void time(String name, int kills, Supplier<Helper> start, Locks waiter)
      throws Exception {
    DoubleStream.Builder millis = DoubleStream.builder();
    for (int kill = 0; kill < kills; kill++) {
      Helper holder = start.get();
      holder.readLine();
      long[] entered = {0};
      FutureTask<Long> waiting =
          new FutureTask<>(
              () -> {
                waiter.run(List.of(KEY), () -> entered[0] = System.nanoTime());
                return entered[0];
              });
      new Thread(waiting).start();
      Measure.sleep(Duration.ofMillis(50));
      long killed = System.nanoTime();
      holder.kill();
      if (waiting.get() < killed) {
        throw new AssertionError(name + ": the waiter entered beside the holder");
      }
      millis.add((waiting.get() - killed) / 1e6);
    }
    Sample sample = new Sample(millis.build());
    Main.row(
        name,
        kills,
        Sample.format(sample.median()),
        Sample.format(sample.quantile(0.99)),
        Sample.format(sample.quantile(1)));
  }
}
