package dev.sidelock;

/** Waiting could never end. The message spells out the cycle. */
public class DeadlockException extends SidelockException {
  private static final long serialVersionUID = 1;

  public DeadlockException(String message) {
    super(message);
  }
}
