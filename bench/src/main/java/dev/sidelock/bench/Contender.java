package dev.sidelock.bench;

import dev.sidelock.testing.Daemon;
import java.util.List;

/**
 * A lock library, with one instance for each host.
 *
 * @param daemons those whose CPU time counts as its own
 * @param settle lets its background work end, so that the next contender does not pay for it
 */
record Contender(List<Locks> hosts, List<ProcessHandle> daemons, Runnable settle) {
  Contender(List<Locks> hosts, List<Daemon> daemons) {
    this(hosts, daemons.stream().map(daemon -> daemon.process().toHandle()).toList(), () -> {});
  }
}
