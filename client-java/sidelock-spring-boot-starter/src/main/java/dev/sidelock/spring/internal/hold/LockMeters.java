package dev.sidelock.spring.internal.hold;

import java.util.List;

/** Where the calls of one order type are measured. The defaults measure nothing. */
public interface LockMeters {
  LockMeters NONE = new LockMeters() {};

  default void waited(long nanos) {}

  default void held(long nanos) {}

  default void failed(String reason) {}

  default void ranUnlocked() {}

  /** Gives the meters of a request's order types. */
  @FunctionalInterface
  interface Source {
    LockMeters of(List<String> types);
  }
}
