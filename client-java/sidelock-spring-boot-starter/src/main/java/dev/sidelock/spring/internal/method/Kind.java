package dev.sidelock.spring.internal.method;

import dev.sidelock.LockRequest;
import org.springframework.util.Assert;

/** The kind of lock that an annotation asks for, and where. */
record Kind(boolean fair, boolean shared, int permits, String store) {
  Kind {
    Assert.isTrue(permits >= 0, "permits must not be negative");
    Assert.isTrue(permits == 0 || !shared, "a lock is shared or has permits, not both");
  }

  LockRequest applyTo(LockRequest plain) {
    LockRequest request = fair ? plain.fair() : plain;
    request = shared ? request.shared() : request;
    request = permits > 0 ? request.permits(permits) : request;
    return store.isEmpty() ? request : request.store(store);
  }
}
