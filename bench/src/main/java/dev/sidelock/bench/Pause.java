package dev.sidelock.bench;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Future;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** Five JVMs increment one file with no fencing, and the one inside is paused past its lease. */
final class Pause {
  static final Duration LEASE = Duration.ofSeconds(2);
  static final Duration WORK = Duration.ofMillis(50);
  private static final Duration PAUSE = Duration.ofSeconds(3);
  private static final Duration EVERY = Duration.ofSeconds(5);
  private static final int PAUSES = 6;

  private Pause() {}

  static void run() throws Exception {
    Main.table(PAUSES + " pauses", "Increments", "Lost");
    try (Rig ours = new Rig(Distance.NEAR);
        Rig theirs = new Rig(Distance.NEAR)) {
      String lease = LEASE.toMillis() + "ms";
      // The workers mostly sleep, so the two need not take turns.
      Future<Count> sidelock =
          Measure.inBackground(() -> count(ours, () -> ours.daemon("--lease", lease).socket()));
      Count redisson = count(theirs, theirs.servers()::url);
      Main.row("sidelock", sidelock.get().increments(), sidelock.get().lost());
      Main.row("Redisson", redisson.increments(), redisson.lost());
    }
  }

  private record Count(long increments, long lost) {}

  private static Count count(Rig rig, Supplier<Object> target) throws Exception {
    Path folder = rig.servers().first().folder();
    Files.writeString(folder.resolve("counter"), "0");
    List<Helper> workers =
        Stream.generate(target)
            .limit(5)
            .map(to -> Helper.java(Worker.class, to, "count", folder))
            .toList();
    workers.forEach(Helper::readLine);
    for (int pause = 0; pause < PAUSES; pause++) {
      Measure.sleep(EVERY.minus(PAUSE));
      String inside = Files.readString(folder.resolve("inside"));
      Helper victim =
          workers.stream()
              .filter(w -> inside.equals("" + w.handle().pid()))
              .findAny()
              .orElse(workers.get(0));
      victim.signal("STOP");
      Measure.sleep(PAUSE);
      victim.signal("CONT");
    }
    for (Helper worker : workers) {
      worker.closeInput();
    }
    long increments = workers.stream().mapToLong(worker -> Long.parseLong(worker.readLine())).sum();
    return new Count(
        increments, increments - Long.parseLong(Files.readString(folder.resolve("counter"))));
  }
}
