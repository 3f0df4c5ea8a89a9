package dev.sidelock;

import java.io.IOException;
import java.util.concurrent.TimeUnit;
import org.msgpack.core.MessagePacker;

final class Acquire extends Call {
  private final LockRequest request;
  private final String owner;
  private Hold hold;

  Acquire(Session session, LockRequest request, String owner) {
    super(session);
    this.request = request;
    this.owner = owner;
  }

  @Override
  long waitEnds() {
    long wait = request.options.waitMillis;
    return wait == LockRequest.FOREVER ? Clock.NEVER : madeAt + Clock.nanos(wait);
  }

  @Override
  public void pack(MessagePacker out) throws IOException {
    long wait = request.options.waitMillis;
    if (wait != LockRequest.FOREVER) {
      wait = Math.max(0, wait - TimeUnit.NANOSECONDS.toMillis(sentAt - madeAt));
    }
    Requests.acquire(out, id, request, wait, owner);
  }

  @Override
  void start() {
    if (session.isBackedUp()) {
      giveUp(Reply.unavailable("the daemon has stopped reading requests"));
    } else {
      super.start();
    }
  }

  @Override
  void answered(Reply reply) {
    Reply refusal = session.connector.refusal();
    if (reply.ok) {
      Hold granted = new Hold(request, owner, reply);
      session.holds.add(granted, this, reply);
      if (outcome == null && refusal == null) {
        hold = granted;
      } else {
        new Release(session, granted, true).start();
      }
    }
    super.answered(refusal == null ? reply : refusal);
  }

  @Override
  void giveUp(Reply why) {
    long waiting = id;
    if (outcome == null && waiting != 0) {
      session.send(
          new Call(session) {
            @Override
            public void pack(MessagePacker out) throws IOException {
              Requests.cancel(out, id, waiting);
            }
          });
    }
    super.giveUp(why);
  }

  boolean wasBusy() {
    return "busy".equals(outcome.error);
  }

  /** The outcome, on the thread that it is for. */
  Grant grant() {
    if (!outcome.ok) {
      throw outcome.failure(request.keys());
    }
    Grant grant = new Grant(session, hold);
    // This process may have been paused while the reply lay in the socket.
    if (!grant.isValid()) {
      grant.discard();
      throw hold.lossException();
    }
    return grant;
  }
}
