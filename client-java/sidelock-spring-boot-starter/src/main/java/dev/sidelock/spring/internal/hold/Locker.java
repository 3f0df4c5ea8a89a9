package dev.sidelock.spring.internal.hold;

import dev.sidelock.DeadlockException;
import dev.sidelock.Grant;
import dev.sidelock.LockFailedException;
import dev.sidelock.LockLostException;
import dev.sidelock.LockRequest;
import dev.sidelock.LockUnavailableException;
import dev.sidelock.SidelockClient;
import dev.sidelock.SidelockException;
import dev.sidelock.spring.LockBlock.Work;
import dev.sidelock.spring.internal.hold.ThreadHolds.Part;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.function.Supplier;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.springframework.util.ClassUtils;
import org.springframework.util.function.SingletonSupplier;

/** Runs a call under a lock. Every annotation and the template end here. */
public final class Locker {
  private static final Log LOG = LogFactory.getLog(Locker.class);

  private static final boolean HAS_TRANSACTIONS =
      ClassUtils.isPresent(
          "org.springframework.transaction.TransactionExecution", Locker.class.getClassLoader());

  private final SidelockClient client;
  private final Supplier<LockMeters.Source> meterSource;
  private final boolean interruptOnLoss;

  public Locker(
      SidelockClient client, Supplier<LockMeters.Source> meterSource, boolean interruptOnLoss) {
    this.client = client;
    this.meterSource = SingletonSupplier.of(meterSource);
    this.interruptOnLoss = interruptOnLoss;
  }

  /** Not done at construction, as the registry may depend on a bean that uses the template. */
  public void findMeters() {
    meterSource.get();
  }

  /** The result of {@code work}, or a stand-in of {@code returnType} if it was skipped. */
  public <E extends Throwable> Object call(Wanted wanted, Class<?> returnType, Work<?, E> work)
      throws E {
    if (wanted.keys().isEmpty()) {
      return work.call();
    }
    LockMeters meters = meterSource.get().of(wanted.types());
    ThreadHolds thread = ThreadHolds.current();
    Part part = thread.firstPart(wanted.keys());
    Held held;
    try {
      held = acquire(wanted, thread, part, meters);
    } catch (LockFailedException busy) {
      return switch (wanted.onBusy()) {
        case THROW_EXCEPTION -> throw wanted.refusal().apply(busy);
        case IGNORE -> Results.ofSkipped(returnType);
        case CONTINUE -> {
          LOG.warn("Running without the lock, as onLockFailure is CONTINUE: " + busy.getMessage());
          meters.ranUnlocked();
          yield work.call();
        }
      };
    }
    return part.keys().size() == wanted.keys().size()
        ? hold(held, work)
        : hold(held, () -> call(wanted.without(part.keys()), returnType, work));
  }

  private Held acquire(Wanted wanted, ThreadHolds thread, Part part, LockMeters meters) {
    LockRequest request = wanted.options().apply(LockRequest.of(part.keys())).owner(part.owner());
    long began = System.nanoTime();
    try {
      Grant grant = client.acquire(request);
      return new Held(grant, part.owner(), thread, meters);
    } catch (SidelockException failure) {
      meters.failed(reason(failure));
      throw failure;
    } catch (InterruptedException interrupted) {
      Thread.currentThread().interrupt();
      meters.failed("interrupted");
      throw new SidelockException(interrupted.getMessage(), interrupted);
    } finally {
      meters.waited(System.nanoTime() - began);
    }
  }

  private <E extends Throwable> Object hold(Held held, Work<?, E> work) throws E {
    held.enterThread();
    Object result;
    try {
      if (HAS_TRANSACTIONS) {
        CallerTransaction.join(held);
      }
      result = interruptOnLoss ? callInterruptibly(held, work) : work.call();
      if (result != null) {
        Results.refuseDeferred(result.getClass());
      }
    } catch (Throwable thrown) {
      try {
        held.leaveCall(false);
      } catch (LockLostException lost) {
        if (!(thrown instanceof LockLostException || thrown instanceof Error)) {
          lost.addSuppressed(thrown);
          throw lost;
        }
      }
      throw thrown;
    }
    if (result instanceof CompletionStage<?> stage) {
      return follow(held, stage);
    }
    held.leaveCall(!(result instanceof Future<?> future) || succeeds(future));
    return result;
  }

  private static <E extends Throwable> Object callInterruptibly(Held held, Work<?, E> work)
      throws E {
    Interrupter interrupter = Interrupter.watch(held.grant());
    try {
      return work.call();
    } finally {
      interrupter.stop();
    }
  }

  /**
   * A future that completes after the release. It is not a dependent stage, because cancelling one
   * of those skips its action, and the lock would stay for ever.
   */
  private static CompletableFuture<Object> follow(Held held, CompletionStage<?> stage) {
    held.passToFuture();
    CompletableFuture<Object> released = new CompletableFuture<>();
    stage.whenComplete(
        (value, thrown) -> {
          try {
            held.leaveFuture(thrown == null);
            if (thrown == null) {
              released.complete(value);
            } else {
              released.completeExceptionally(thrown);
            }
          } catch (RuntimeException lost) {
            if (thrown != null) {
              lost.addSuppressed(thrown);
            }
            released.completeExceptionally(lost);
          }
        });
    return released;
  }

  /** A plain future has no callback, so the call waits for it, as {@code @Async} is about to. */
  private static boolean succeeds(Future<?> future) {
    try {
      future.get();
      return true;
    } catch (ExecutionException | CancellationException failed) {
      return false;
    } catch (InterruptedException interrupted) {
      boolean succeeded = succeeds(future);
      Thread.currentThread().interrupt();
      return succeeded;
    }
  }

  private static String reason(SidelockException failure) {
    if (failure instanceof LockFailedException) {
      return "busy";
    }
    if (failure instanceof LockUnavailableException) {
      return "unavailable";
    }
    return failure instanceof DeadlockException ? "deadlock" : "refused";
  }
}
