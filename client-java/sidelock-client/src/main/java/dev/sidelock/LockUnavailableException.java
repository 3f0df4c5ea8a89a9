package dev.sidelock;

/** The daemon or its store cannot be reached. Nothing was granted. */
public class LockUnavailableException extends SidelockException {
  private static final long serialVersionUID = 1;

  public LockUnavailableException(String message) {
    super(message);
  }
}
