package dev.sidelock.bench;

import java.util.List;
import java.util.concurrent.locks.Lock;
import java.util.function.Function;

/** One host's way to lock: it waits for the keys, runs the work and sees the unlock answered. */
interface Locks {
  void run(List<String> keys, Runnable work) throws InterruptedException;

  /** Takes the keys one by one, in the order given. */
  static Locks oneByOne(Function<String, Lock> lockOf) {
    return (keys, work) -> {
      List<Lock> locks = keys.stream().map(lockOf).toList();
      locks.forEach(Lock::lock);
      work.run();
      locks.forEach(Lock::unlock);
    };
  }
}
