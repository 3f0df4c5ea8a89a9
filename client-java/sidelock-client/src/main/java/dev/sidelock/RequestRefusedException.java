package dev.sidelock;

/** The request is wrong, forbidden or over a limit. */
public class RequestRefusedException extends SidelockException {
  private static final long serialVersionUID = 1;

  private final String error;

  public RequestRefusedException(String error, String message) {
    super(message);
    this.error = error;
  }

  /** The protocol's word: {@code invalid}, {@code denied} or {@code limit}. More may be added. */
  public String error() {
    return error;
  }
}
