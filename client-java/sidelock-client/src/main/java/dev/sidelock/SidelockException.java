package dev.sidelock;

/** The base of all that sidelock throws. */
public class SidelockException extends RuntimeException {
  private static final long serialVersionUID = 1;

  public SidelockException(String message) {
    super(message);
  }

  public SidelockException(String message, Throwable cause) {
    super(message, cause);
  }
}
