package dev.sidelock.spring.internal.hold;

import dev.sidelock.LockLostException;
import org.apache.commons.logging.LogFactory;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** Keeps a lock until the transaction that was open when it was taken has completed. */
final class CallerTransaction implements TransactionSynchronization {
  private final Held held;

  private CallerTransaction(Held held) {
    this.held = held;
  }

  static void join(Held held) {
    if (TransactionSynchronizationManager.isActualTransactionActive()
        && TransactionSynchronizationManager.isSynchronizationActive()) {
      TransactionSynchronizationManager.registerSynchronization(new CallerTransaction(held));
      held.enterThread();
    }
  }

  /** {@link CommitGuard} checks later still, but only knows the managers that are beans. */
  @Override
  public void beforeCommit(boolean readOnly) {
    held.grant().ensureValid();
  }

  @Override
  public void afterCompletion(int status) {
    try {
      held.leaveTransaction(status != STATUS_ROLLED_BACK);
    } catch (LockLostException lost) {
      if (status != STATUS_ROLLED_BACK) {
        LogFactory.getLog(Locker.class).error("A lock ended while its transaction committed", lost);
      }
    }
  }
}
