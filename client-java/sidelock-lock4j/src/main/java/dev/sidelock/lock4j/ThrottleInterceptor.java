package dev.sidelock.lock4j;

import com.baomidou.lock.LockFailureStrategy;
import com.baomidou.lock.LockKeyBuilder;
import com.baomidou.lock.LockTemplate;
import com.baomidou.lock.annotation.Lock4j;
import com.baomidou.lock.aop.LockInterceptor;
import com.baomidou.lock.spring.boot.autoconfigure.Lock4jProperties;
import java.util.List;
import org.aopalliance.intercept.MethodInvocation;
import org.springframework.core.annotation.AnnotatedElementUtils;

/**
 * Tells the executor of {@code autoRelease = false}, which Lock4j does not. Such a lock is a
 * throttle, and would let the next call through if the same pool thread could re-enter it.
 */
final class ThrottleInterceptor extends LockInterceptor {
  private static final ThreadLocal<Boolean> THROTTLE = new ThreadLocal<>();

  ThrottleInterceptor(
      LockTemplate template,
      List<LockKeyBuilder> keyBuilders,
      List<LockFailureStrategy> failureStrategies,
      Lock4jProperties properties) {
    super(template, keyBuilders, failureStrategies, properties);
  }

  static boolean isLockingForThrottle() {
    return THROTTLE.get() != null;
  }

  @Override
  public Object invoke(MethodInvocation invocation) throws Throwable {
    Lock4j lock = AnnotatedElementUtils.findMergedAnnotation(invocation.getMethod(), Lock4j.class);
    if (lock == null || lock.autoRelease()) {
      return super.invoke(invocation);
    }
    THROTTLE.set(true);
    try {
      return super.invoke(invocation);
    } finally {
      THROTTLE.remove();
    }
  }

  /** The method's own locks are not the throttle. */
  static void locked() {
    THROTTLE.remove();
  }
}
