package dev.sidelock.bench;

import java.util.List;

/**
 * A lock library, with one instance for each host.
 *
 * @param settle lets its background work end, so that the next contender does not pay for it
 */
record Contender(String name, List<Locks> hosts, Runnable settle) {
  Contender(String name, List<Locks> hosts) {
    this(name, hosts, () -> {});
  }
}
