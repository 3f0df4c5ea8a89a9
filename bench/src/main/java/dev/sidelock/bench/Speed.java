package dev.sidelock.bench;

import static dev.sidelock.bench.Entrant.REDISSON;
import static dev.sidelock.bench.Entrant.SIDELOCK;

import dev.sidelock.bench.Entrant.Extra;
import dev.sidelock.bench.Entrant.Runner;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;

/** The timed workloads at one distance. In each, the entrants take turns on fresh servers. */
final class Speed {
  private static final int ROUNDS = Integer.getInteger("rounds", 5);

  /** The entrants and Redis set-ups whose code the JVM has compiled. */
  private static final Set<List<Object>> WARM = new HashSet<>();

  private final Distance distance;
  private final List<Extra> extras;
  private final Chart chart;
  private final Map<Workload, Map<Entrant, List<Result>>> results = new EnumMap<>(Workload.class);

  Speed(Distance distance, List<Extra> extras, Chart chart) {
    this.distance = distance;
    this.extras = extras;
    this.chart = chart;
  }

  void run(List<Workload> workloads) throws Exception {
    System.out.printf("%n### %s%n", distance);
    Main.table("Workload", SIDELOCK, REDISSON, "sidelock ÷ Redisson");
    for (Workload workload : workloads) {
      try (Rig rig = new Rig(workload.startServers(distance), workload.load().hosts())) {
        results.put(workload, race(workload, rig));
      }
      printAgainstRedisson(workload);
    }
    extras.forEach(this::printExtra);
  }

  /** Each entrant's rounds, after one that does not count. The order moves on each round. */
  private Map<Entrant, List<Result>> race(Workload workload, Rig rig) throws Exception {
    Map<Entrant, Runner> runners = new EnumMap<>(Entrant.class);
    Map<Entrant, List<Result>> rounds = new EnumMap<>(Entrant.class);
    for (Entrant entrant : Entrant.values()) {
      if (entrant.takesPart(workload, extras)) {
        runners.put(entrant, entrant.start(rig));
        rounds.put(entrant, new ArrayList<>());
        if (entrant.runsInJvm() && WARM.add(List.of(entrant, rig.servers().getClass()))) {
          warmUp(runners.get(entrant), entrant == SIDELOCK || entrant == REDISSON ? 4 : 2);
        }
      }
    }
    List<Entrant> order = new ArrayList<>(runners.keySet());
    for (int round = -1; round < ROUNDS; round++) {
      Collections.rotate(order, 1);
      for (Entrant entrant : order) {
        Result result = runners.get(entrant).run(workload.load(), workload.round());
        if (round >= 0) {
          rounds.get(entrant).add(result);
        }
      }
    }
    return rounds;
  }

  /** A busy core holds the compiler back, so the lone caller, who leaves it room, comes last. */
  private static void warmUp(Runner runner, int seconds) throws Exception {
    Duration half = Duration.ofSeconds(seconds).dividedBy(2);
    runner.run(Load.shared(1, 8, 4), half.dividedBy(2));
    runner.run(Load.CROWD, half);
    runner.run(Load.ALONE, half);
  }

  private void printAgainstRedisson(Workload workload) {
    Map<Entrant, List<Result>> rounds = results.get(workload);
    List<Result> ours = rounds.get(SIDELOCK);
    List<Result> theirs = redissonAtItsBest(rounds);
    for (Figure figure : workload.figures()) {
      if (figure == Figure.DAEMON_CPU) {
        Main.row(workload.label(figure), figure.of(ours), "", "");
      } else {
        printRatio(workload.label(figure), figure, ours, theirs);
      }
    }
    Figure main = workload.figures().get(0);
    if (rounds.containsKey(Entrant.NOT_WAITING)) {
      printRatio(Entrant.NOT_WAITING, main, rounds.get(Entrant.NOT_WAITING), theirs);
    }
    if (rounds.containsKey(Entrant.RELAY)) {
      printRatio(Entrant.RELAY, main, rounds.get(Entrant.RELAY), theirs);
      if (workload.figures().contains(Figure.HOST_CPU)) {
        printRatio("… the host CPU with that", Figure.HOST_CPU, rounds.get(Entrant.RELAY), theirs);
      }
    }
    if (rounds.containsKey(Entrant.ONE_SERVER)) {
      List<Result> alone = rounds.get(Entrant.ONE_SERVER);
      Main.row(
          Entrant.ONE_SERVER,
          Sample.format(Figure.REDIS_CPU.ratio(ours, alone))
              + " times "
              + Figure.REDIS_CPU.of(alone),
          "",
          "");
    }
    double ratio = main.ratio(ours, theirs);
    chart.add(workload.toString(), distance.toString(), main == Figure.RATE ? ratio : 1 / ratio);
  }

  private static List<Result> redissonAtItsBest(Map<Entrant, List<Result>> rounds) {
    List<Result> loop = rounds.get(REDISSON);
    List<Result> multiLock = rounds.getOrDefault(Entrant.MULTI_LOCK, loop);
    return Figure.RATE.ratio(multiLock, loop) > 1 ? multiLock : loop;
  }

  private static void printRatio(
      Object label, Figure figure, List<Result> ours, List<Result> theirs) {
    Main.row(label, figure.of(ours), figure.of(theirs), Sample.format(figure.ratio(ours, theirs)));
  }

  /**
   * From the same rounds as the first table, whose figure for sidelock is the base of the ratio.
   */
  private void printExtra(Extra extra) {
    Main.table(extra == Extra.PEERS ? "Library" : "Path", "Workload", "Figure", "÷ sidelock");
    for (Entrant entrant : Stream.of(Entrant.values()).filter(e -> e.isIn(extra)).toList()) {
      results.forEach(
          (workload, rounds) -> {
            if (rounds.containsKey(entrant)) {
              Figure figure = workload.figures().get(0);
              Main.row(
                  entrant,
                  workload.label(figure),
                  figure.of(rounds.get(entrant)),
                  Sample.format(figure.ratio(rounds.get(entrant), rounds.get(SIDELOCK))));
            }
          });
    }
  }
}
