package dev.sidelock.bench;

import dev.sidelock.bench.Load.Result;
import dev.sidelock.testing.Daemon;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.ToDoubleFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.redisson.api.RedissonClient;

/** The timed workloads, in which contenders take turns. */
final class Speed {
  private static final int ROUNDS = Integer.getInteger("rounds", 5);
  private static final Duration ROUND = Duration.ofMillis(Long.getLong("round.ms", 1500));
  private static final int WARM_UP_ROUNDS = 2;
  private static final Load ALONE = new Load(1, 1, 1);
  private static final Load CROWD = new Load(1, 64, 1);

  private final Rig rig;
  private final String setting;
  private final Chart chart;

  Speed(Rig rig, String setting, Chart chart) {
    this.rig = rig;
    this.setting = setting;
    this.chart = chart;
  }

  void run() throws Exception {
    List<Daemon> daemons = Rig.perHost(rig::daemonOnRedis);
    List<RedissonClient> redissons = Rig.perHost(rig::redisson);
    Contender sidelock =
        new Contender("sidelock", daemons.stream().map(d -> Rig.sidelock(d.client())).toList());
    Contender redisson =
        new Contender("Redisson", redissons.stream().map(r -> Locks.oneByOne(r::getLock)).toList());
    List<Contender> all =
        List.of(
            sidelock,
            redisson,
            rig.lock4j(),
            new Contender("Spring Integration", Rig.perHost(rig::registry)));
    // Until the compiler has settled.
    for (Contender contender : all) {
      CROWD.run(contender, ROUND.multipliedBy(4), rig.redis);
    }

    System.out.printf("%n### %s%n", setting);
    Main.table(
        "Workload", "sidelock", "Redisson", "Lock4j", "Spring Integration", "sidelock ÷ Redisson");
    List<List<Result>> results = race(ALONE, all);
    chart.add(
        "1 thread, fresh keys",
        setting,
        1 / row("1 thread, fresh keys: median µs", results, Result::medianMicros));
    results = race(CROWD, all);
    rate("64 threads, fresh keys", results);
    chart.add(
        "Cycles for the same Redis CPU",
        setting,
        1 / row("… Redis CPU, µs a cycle", results, Result::redisMicros));
    rate("64 threads, one key", race(new Load(1, 64, 0), all));
    results = race(new Load(Rig.HOSTS, 16, 0), all);
    rate("4 hosts × 16 threads, one key", results);
    row("… worst wait, ms", results, Result::worstMillis);
    row("… poorest host, % of an even share", results, Result::leastShare);
    Contender multiLock =
        new Contender("RedissonMultiLock", List.of(Rig.multiLock(redissons.get(0))));
    batches("10 keys a request, 1 thread", new Load(1, 1, 10), all, multiLock);
    batches("10 keys a request, 64 threads", new Load(1, 64, 10), all, multiLock);

    Main.table("Fresh keys", "1 thread: median µs", "64 at once: cycles/s");
    otherPaths(sidelock, daemons.get(0));
  }

  /** Redisson's column has the better of its two ways. */
  private void batches(String name, Load load, List<Contender> all, Contender multiLock)
      throws Exception {
    List<Contender> contenders = new ArrayList<>(all);
    contenders.add(multiLock);
    List<List<Result>> results = race(load, contenders);
    List<Result> multi = results.remove(all.size());
    if (sample(multi, Result::perSecond).median()
        > sample(results.get(1), Result::perSecond).median()) {
      results.set(1, multi);
    }
    rate(name, results);
  }

  private void otherPaths(Contender sidelock, Daemon daemon) throws Exception {
    Contender annotated = new Contender("`@LockOrder`", List.of(rig.annotated(daemon)));
    Contender embedded =
        new Contender("Embedded store", List.of(Rig.sidelock(rig.daemon().client())));
    List<Contender> paths = List.of(sidelock, annotated, embedded);
    List<List<Result>> crowd = race(CROWD, paths);
    List<List<Result>> alone = race(ALONE, paths);
    for (int path = 0; path < paths.size(); path++) {
      Main.row(
          paths.get(path).name(),
          sample(alone.get(path), Result::medianMicros),
          sample(crowd.get(path), Result::perSecond));
    }
    long millis = ROUND.toMillis();
    Main.row(
        "Rust client",
        nativeSample(1, "cycles", daemon.socket(), 1, millis),
        nativeSample(0, "cycles", daemon.socket(), 64, millis));
    Main.row("Floor", nativeSample(0, "floor", rig.port, millis), "");
  }

  private static Sample nativeSample(int column, Object... arguments) {
    return new Sample(
        IntStream.range(0, ROUNDS)
            .mapToDouble(round -> Helper.nativePart(arguments).readNumbers()[column]));
  }

  /** Each contender's rounds. The order moves on by one each round. */
  private List<List<Result>> race(Load load, List<Contender> contenders) throws Exception {
    List<List<Result>> results =
        contenders.stream()
            .map(c -> new ArrayList<Result>())
            .collect(Collectors.toCollection(ArrayList::new));
    List<Contender> order = new ArrayList<>(contenders);
    for (int round = -WARM_UP_ROUNDS; round < ROUNDS; round++) {
      Collections.rotate(order, 1);
      for (Contender contender : order) {
        Result result = load.run(contender, ROUND, rig.redis);
        if (round >= 0) {
          results.get(contenders.indexOf(contender)).add(result);
        }
      }
    }
    return results;
  }

  private void rate(String name, List<List<Result>> results) {
    chart.add(name, setting, row(name + ": cycles/s", results, Result::perSecond));
  }

  /** Returns the ratio of sidelock's median to Redisson's. */
  private static double row(
      String name, List<List<Result>> results, ToDoubleFunction<Result> figure) {
    List<Sample> samples = results.stream().map(rounds -> sample(rounds, figure)).toList();
    double ratio = samples.get(0).median() / samples.get(1).median();
    Main.row(
        name, samples.get(0), samples.get(1), samples.get(2), samples.get(3), Sample.format(ratio));
    return ratio;
  }

  private static Sample sample(List<Result> rounds, ToDoubleFunction<Result> figure) {
    return new Sample(rounds.stream().mapToDouble(figure));
  }
}
