package dev.sidelock.spring.internal.hold;

import dev.sidelock.Grant;

/** Interrupts a call whose lock is lost, and never the thread's later work. */
final class Interrupter {
  private Thread thread = Thread.currentThread();
  private boolean fired;

  private Interrupter() {}

  static Interrupter watch(Grant grant) {
    Interrupter interrupter = new Interrupter();
    grant.onLost(lost -> interrupter.fire());
    return interrupter;
  }

  /** To be called by the thread itself. */
  synchronized void stop() {
    thread = null;
    if (fired) {
      Thread.interrupted();
    }
  }

  private synchronized void fire() {
    if (thread != null) {
      fired = true;
      thread.interrupt();
    }
  }
}
