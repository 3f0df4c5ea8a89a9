package dev.sidelock.spring;

import dev.sidelock.LockFailedException;

/** {@link RepeatLock} refused a request. The message is fit to show to the caller. */
public class RepeatedRequestException extends LockFailedException {
  private static final long serialVersionUID = 1;

  private final String errorCode;

  public RepeatedRequestException(String message, String errorCode, LockFailedException busy) {
    super(message, busy.keys(), busy.busyKey(), busy.holder());
    this.errorCode = errorCode;
  }

  /** The annotation's {@link RepeatLock#errorCode}, which may be empty. */
  public String errorCode() {
    return errorCode;
  }
}
