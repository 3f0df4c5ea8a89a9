package dev.sidelock.spring;

/** Implemented by the enum that a team's own {@link LockOrder} annotation takes. */
public interface OrderType {
  /** The key's prefix. */
  String getCode();
}
