package dev.sidelock.bench;

import dev.sidelock.testing.Child;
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
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.LongStream;

/**
 * Threads that lock and unlock without rest.
 *
 * @param freshKeys how many new keys each request takes; with none, all want the same key
 */
record Load(int hosts, int threadsPerHost, int freshKeys) {
  private static final ExecutorService THREADS = Executors.newCachedThreadPool();
  private static final AtomicLong RUNS = new AtomicLong();
  private static final Load CONTENDED = new Load(1, 3, 0);

  /**
   * @param leastShare of the host that got the fewest cycles, as a percentage of an even share
   */
  record Result(
      double perSecond,
      double medianMicros,
      double worstMillis,
      double leastShare,
      double redisMicros) {}

  /** Only the lock guards it. */
  private static final class Counter {
    volatile long value;

    void increment() {
      value = value + 1;
    }
  }

  /** The time of each cycle of one thread, and how many ended before the deadline. */
  private record Work(long[] nanos, long inTime) {}

  Result run(Contender contender, Duration length, Child redis)
      throws InterruptedException, ExecutionException {
    Result result = measure(contender, length, redis);
    if (freshKeys > 0) {
      // No two threads meet on a fresh key, so the counter needs a moment on a shared one.
      CONTENDED.measure(contender, Duration.ofMillis(20), redis);
    }
    contender.settle().run();
    return result;
  }

  private Result measure(Contender contender, Duration length, Child redis)
      throws InterruptedException, ExecutionException {
    Counter counter = new Counter();
    AtomicLong deadline = new AtomicLong();
    CyclicBarrier start =
        new CyclicBarrier(
            hosts * threadsPerHost, () -> deadline.set(System.nanoTime() + length.toNanos()));
    List<Callable<Work>> threads = new ArrayList<>();
    for (int thread = 0; thread < hosts * threadsPerHost; thread++) {
      Locks locks = contender.hosts().get(thread % hosts);
      threads.add(
          () -> {
            start.await();
            return cycle(locks, deadline.get(), freshKeys == 0 ? counter::increment : () -> {});
          });
    }
    double cpuBefore = Measure.cpuMicros(redis);
    List<Future<Work>> done = THREADS.invokeAll(threads);
    double cpu = Measure.cpuMicros(redis) - cpuBefore;

    long[] perHost = new long[hosts];
    List<long[]> times = new ArrayList<>();
    for (int thread = 0; thread < done.size(); thread++) {
      Work work = done.get(thread).get();
      perHost[thread % hosts] += work.inTime();
      times.add(work.nanos());
    }
    long cycles = times.stream().mapToLong(nanos -> nanos.length).sum();
    if (freshKeys == 0 && counter.value != cycles) {
      throw new AssertionError(contender.name() + " counted " + counter.value + " of " + cycles);
    }
    Sample nanos = new Sample(times.stream().flatMapToLong(Arrays::stream).asDoubleStream());
    double inTime = LongStream.of(perHost).sum();
    double leastShare = 100.0 * hosts * LongStream.of(perHost).min().orElseThrow() / inTime;
    return new Result(
        inTime * 1e9 / length.toNanos(),
        nanos.median() / 1e3,
        nanos.quantile(1) / 1e6,
        leastShare,
        cpu / cycles);
  }

  private Work cycle(Locks locks, long deadline, Runnable work) throws InterruptedException {
    String prefix = "order:" + RUNS.incrementAndGet() + "-";
    LongStream.Builder nanos = LongStream.builder();
    long inTime = 0;
    long start = System.nanoTime();
    for (long number = 0; start < deadline; number++) {
      locks.run(keys(prefix, number), work);
      long end = System.nanoTime();
      nanos.add(end - start);
      inTime += end <= deadline ? 1 : 0;
      start = end;
    }
    return new Work(nanos.build().toArray(), inTime);
  }

  private List<String> keys(String prefix, long number) {
    String[] keys = new String[freshKeys];
    Arrays.setAll(keys, key -> prefix + number + "-" + key);
    return freshKeys == 0 ? List.of("order:hot") : List.of(keys);
  }
}
