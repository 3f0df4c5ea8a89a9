package dev.sidelock.bench;

import static dev.sidelock.bench.Workload.ALONE;
import static dev.sidelock.bench.Workload.BATCH;
import static dev.sidelock.bench.Workload.BATCHES;
import static dev.sidelock.bench.Workload.CLUSTER;
import static dev.sidelock.bench.Workload.FRESH;
import static dev.sidelock.bench.Workload.HOSTS;
import static dev.sidelock.bench.Workload.HOT;
import static dev.sidelock.bench.Workload.QUIET;
import static dev.sidelock.bench.Workload.SHOP;

import dev.sidelock.LockRequest;
import java.io.IOException;
import java.time.Duration;
import java.util.List;

/** A way to lock that is timed, and the workloads in which it takes part. */
enum Entrant {
  SIDELOCK("sidelock", null, Workload.values()),
  REDISSON("Redisson", null, Workload.values()),
  MULTI_LOCK("RedissonMultiLock", null, BATCH, BATCHES),
  NOT_WAITING("… with a release that does not wait", null, QUIET, SHOP, ALONE),
  RELAY("… with a bare relay in place of sidelock", null, QUIET, SHOP, ALONE),
  ONE_SERVER("… against one server in the same rounds", null, CLUSTER),
  LOCK4J("Lock4j", Extra.PEERS, ALONE, FRESH, HOT, HOSTS),
  REGISTRY("Spring Integration", Extra.PEERS, ALONE, FRESH, HOT, HOSTS),
  ANNOTATION("`@LockOrder`", Extra.PATHS, ALONE, FRESH),
  RUST("Rust client", Extra.PATHS, ALONE, FRESH),
  EMBEDDED("Embedded store", Extra.PATHS, ALONE, FRESH),
  BASELINE("Baseline", Extra.BASELINE, Workload.values());

  /** The path of another build of the daemon to compare with, or null. */
  static final String BASELINE_BIN = System.getenv("SIDELOCK_BASELINE_BIN");

  /** Entrants with a table of their own: other libraries, other paths to a lock, another build. */
  enum Extra {
    PEERS,
    PATHS,
    BASELINE
  }

  interface Runner {
    Result run(Load load, Duration length) throws Exception;
  }

  private final String title;
  private final Extra extra;
  private final List<Workload> workloads;

  Entrant(String title, Extra extra, Workload... workloads) {
    this.title = title;
    this.extra = extra;
    this.workloads = List.of(workloads);
  }

  boolean takesPart(Workload workload, List<Extra> extras) {
    return workloads.contains(workload) && (extra == null || extras.contains(extra));
  }

  boolean isIn(Extra table) {
    return extra == table;
  }

  boolean runsInJvm() {
    return this != RUST;
  }

  Runner start(Rig rig) throws IOException {
    return switch (this) {
      case SIDELOCK -> rig.runner(rig.sidelock(request -> request));
      case NOT_WAITING -> rig.runner(rig.sidelock(LockRequest::releaseWithoutWaiting));
      case RELAY -> rig.runner(rig.relay());
      case ONE_SERVER -> SIDELOCK.start(rig.oneServerBeside());
      case ANNOTATION -> rig.runner(rig.annotated());
      case BASELINE -> rig.runner(rig.otherBuild(BASELINE_BIN));
      case EMBEDDED -> rig.runner(rig.embedded());
      case REDISSON -> rig.runner(rig.peer(() -> Locks.oneByOne(rig.redisson()::getLock)));
      case MULTI_LOCK -> rig.runner(rig.peer(() -> Locks.multiLock(rig.redisson())));
      case LOCK4J -> rig.runner(rig.lock4j());
      case REGISTRY -> rig.runner(rig.peer(rig::registry));
      case RUST ->
          (load, length) -> {
            Object socket = rig.daemons().get(0).socket();
            double[] figures =
                Helper.nativePart("cycles", socket, load.threadsPerHost(), length.toMillis())
                    .readNumbers();
            return Result.of(figures[0], figures[1]);
          };
    };
  }

  @Override
  public String toString() {
    return title;
  }
}
