package dev.sidelock.bench;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/**
 * Threads that lock, work, unlock and rest.
 *
 * @param freshKeys how many new keys each request takes
 * @param sharedKeys with no fresh keys, each request takes one of this many, at random
 * @param restMillis the mean; each rest is up to half longer or shorter, so threads fall out of
 *     step
 */
record Load(
    int hosts, int threadsPerHost, int freshKeys, int sharedKeys, int workMillis, int restMillis) {
  static final Load ALONE = fresh(1, 1);
  static final Load CROWD = fresh(64, 1);

  private static final ExecutorService THREADS = Executors.newCachedThreadPool();
  private static final AtomicLong RUNS = new AtomicLong();

  static Load fresh(int threads, int keys) {
    return new Load(1, threads, keys, 0, 0, 0);
  }

  static Load shared(int hosts, int threadsPerHost, int keys) {
    return new Load(hosts, threadsPerHost, 0, keys, 0, 0);
  }

  Load paced(int workMillis, int restMillis) {
    return new Load(hosts, threadsPerHost, freshKeys, sharedKeys, workMillis, restMillis);
  }

  Result run(Contender contender, Duration length, Servers servers)
      throws InterruptedException, ExecutionException {
    Result result = measure(contender, length, servers);
    if (freshKeys > 0) {
      // No two threads meet on a fresh key, so the counter needs a moment on a shared one.
      shared(1, 3, 1).measure(contender, Duration.ofMillis(10), servers);
    }
    contender.settle().run();
    return result;
  }

  private Result measure(Contender contender, Duration length, Servers servers)
      throws InterruptedException, ExecutionException {
    AtomicLongArray counters = new AtomicLongArray(sharedKeys);
    AtomicLong deadline = new AtomicLong();
    CyclicBarrier start =
        new CyclicBarrier(
            hosts * threadsPerHost, () -> deadline.set(System.nanoTime() + length.toNanos()));
    List<Callable<Caller>> threads = new ArrayList<>();
    for (int thread = 0; thread < hosts * threadsPerHost; thread++) {
      Caller caller = new Caller(this, contender.hosts().get(thread % hosts), counters);
      threads.add(
          () -> {
            start.await();
            return caller.cycleUntil(deadline.get());
          });
    }
    CpuWatch daemons = CpuWatch.ofProcesses(contender.daemons());
    CpuWatch redis = CpuWatch.of(servers.all());
    CpuWatch jvm = CpuWatch.ofThisJvm();
    List<Future<Caller>> done = THREADS.invokeAll(threads);
    double jvmMicros = jvm.micros();
    double redisMicros = redis.micros();
    double daemonMicros = daemons.micros();

    long[] perHost = new long[hosts];
    List<long[]> times = new ArrayList<>();
    double meanOvertime = 0;
    for (int thread = 0; thread < done.size(); thread++) {
      Caller caller = done.get(thread).get();
      perHost[thread % hosts] += caller.inTime;
      meanOvertime += (double) (caller.stoppedAt - deadline.get()) / done.size();
      times.add(caller.addedNanos.build().toArray());
    }
    long cycles = times.stream().mapToLong(nanos -> nanos.length).sum();
    long counted = IntStream.range(0, sharedKeys).mapToLong(counters::get).sum();
    if (freshKeys == 0 && counted != cycles) {
      throw new AssertionError(
          "the counters that the locks guard have " + counted + " of " + cycles);
    }
    Sample nanos = new Sample(times.stream().flatMapToLong(Arrays::stream).asDoubleStream());
    double inTime = LongStream.of(perHost).sum();
    // On fresh keys each thread has a cycle under way at the deadline, which must count too.
    double perNano =
        freshKeys > 0 ? cycles / (length.toNanos() + meanOvertime) : inTime / length.toNanos();
    return new Result(
        perNano * 1e9,
        nanos.median() / 1e3,
        nanos.quantile(0.99) / 1e3,
        nanos.quantile(1) / 1e6,
        100.0 * hosts * LongStream.of(perHost).min().orElseThrow() / inTime,
        jvmMicros / cycles,
        daemonMicros / cycles,
        redisMicros / cycles);
  }

  /** One thread. */
  private static final class Caller {
    private final Load load;
    private final Locks locks;
    private final AtomicLongArray counters;
    private final String prefix = "order:" + RUNS.incrementAndGet() + "-";
    private final LongStream.Builder addedNanos = LongStream.builder();
    private long inTime;
    private long stoppedAt;
    private long workNanos;

    Caller(Load load, Locks locks, AtomicLongArray counters) {
      this.load = load;
      this.locks = locks;
      this.counters = counters;
    }

    Caller cycleUntil(long deadline) throws InterruptedException {
      for (long number = 0; rest() < deadline; number++) {
        int shared = load.freshKeys > 0 ? 0 : ThreadLocalRandom.current().nextInt(load.sharedKeys);
        List<String> keys = load.freshKeys > 0 ? freshKeys(number) : List.of("order:" + shared);
        long start = System.nanoTime();
        locks.run(keys, load.freshKeys > 0 ? this::work : () -> count(shared));
        long end = System.nanoTime();
        addedNanos.add(end - start - workNanos);
        inTime += end <= deadline ? 1 : 0;
      }
      stoppedAt = System.nanoTime();
      return this;
    }

    /** Returns the time at its end. */
    private long rest() throws InterruptedException {
      if (load.restMillis > 0) {
        int spread = load.restMillis / 2;
        Thread.sleep(load.restMillis + ThreadLocalRandom.current().nextInt(-spread, spread + 1));
      }
      return System.nanoTime();
    }

    /** Only the lock keeps this from losing counts. */
    private void count(int key) {
      long before = counters.get(key);
      work();
      counters.set(key, before + 1);
    }

    private void work() {
      if (load.workMillis > 0) {
        long start = System.nanoTime();
        Measure.sleep(Duration.ofMillis(load.workMillis));
        workNanos = System.nanoTime() - start;
      }
    }

    private List<String> freshKeys(long number) {
      String[] keys = new String[load.freshKeys];
      Arrays.setAll(keys, key -> prefix + number + "-" + key);
      return List.of(keys);
    }
  }
}
