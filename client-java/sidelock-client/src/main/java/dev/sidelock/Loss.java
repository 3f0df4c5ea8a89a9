package dev.sidelock;

/** The reasons for which a grant ends. */
final class Loss {
  static final String EXPIRED = "expired";
  static final String DROPPED = "dropped";
  static final String UNREACHABLE = "unreachable";
  static final String DISCONNECTED = "disconnected";
  static final String CLOSED = "closed";
  static final String RELEASED = "released";

  private Loss() {}

  static String explain(String reason) {
    return switch (reason) {
      case EXPIRED -> "its fixed lease ran out";
      case DROPPED -> "the store no longer has it";
      case UNREACHABLE -> "the daemon did not confirm it in time";
      case DISCONNECTED -> "the connection to the daemon ended, and it could not be resumed";
      case CLOSED -> "the client was closed";
      case RELEASED -> "it has been released";
      case "unrenewed" -> "the daemon could not reach the store to renew it";
      case "max_hold" -> "the daemon's maximum hold time ran out";
      case "forced" -> "an operator released it";
      case "stopping" -> "the daemon is stopping, and its store cannot resume";
      default -> reason;
    };
  }
}
