package dev.sidelock.spring.internal.method;

import dev.sidelock.spring.internal.hold.Keys;
import dev.sidelock.spring.internal.hold.Locker;
import dev.sidelock.spring.internal.method.Planner.Step;
import java.lang.reflect.Method;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.aopalliance.aop.Advice;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.springframework.aop.Pointcut;
import org.springframework.aop.PointcutAdvisor;
import org.springframework.aop.support.StaticMethodMatcherPointcut;
import org.springframework.context.ApplicationContext;
import org.springframework.core.MethodClassKey;
import org.springframework.core.Ordered;
import org.springframework.util.function.SingletonSupplier;

/**
 * The one interceptor of all lock annotations. Spring makes it before any other bean, so it asks
 * for those that it needs only once they exist.
 */
public final class LockAdvisor implements PointcutAdvisor, Ordered {
  /** Spring Security's interceptors are below this, so a denied caller takes no lock. */
  private static final int INSIDE_SECURITY = 1000;

  private static final String TRANSACTION_ADVISOR =
      "org.springframework.transaction.config.internalTransactionAdvisor";

  private final ApplicationContext context;
  private final Planner planner;
  private final Supplier<Locker> locker;
  private final Supplier<Keys> keys;
  private final Supplier<Duration> acquireTimeout;
  private final Map<MethodClassKey, List<Step>> plans = new ConcurrentHashMap<>();
  private final MethodInterceptor interceptor = this::intercept;
  private final Pointcut pointcut = new AnnotatedMethods();

  public LockAdvisor(ApplicationContext context, Supplier<Duration> acquireTimeout) {
    this.context = context;
    this.locker = SingletonSupplier.of(() -> context.getBean(Locker.class));
    this.keys = SingletonSupplier.of(() -> context.getBean(Keys.class));
    this.acquireTimeout = SingletonSupplier.of(acquireTimeout);
    this.planner = new Planner(context, keys, this.acquireTimeout);
  }

  @Override
  public Pointcut getPointcut() {
    return pointcut;
  }

  @Override
  public Advice getAdvice() {
    return interceptor;
  }

  /** Outside {@code @Transactional}, wherever the application has put that. */
  @Override
  public int getOrder() {
    if (context.containsBean(TRANSACTION_ADVISOR)
        && context.getBean(TRANSACTION_ADVISOR) instanceof Ordered transactions) {
      int outside = Math.max(transactions.getOrder(), HIGHEST_PRECEDENCE + 1) - 1;
      return Math.min(INSIDE_SECURITY, outside);
    }
    return INSIDE_SECURITY;
  }

  /** Left to the first call, this would fail if that came while the application stops. */
  void findBeans() {
    locker.get().findMeters();
    keys.get().findConverters();
    acquireTimeout.get();
  }

  /** Fails on a mistake in the class's annotations, and says whether it has any. */
  boolean check(Class<?> type) {
    LockedMethods bean = LockedMethods.of(type);
    bean.annotations().keySet().forEach(method -> plan(method, type));
    return !bean.annotations().isEmpty();
  }

  private Object intercept(MethodInvocation call) throws Throwable {
    Object target = call.getThis();
    Class<?> type = target == null ? call.getMethod().getDeclaringClass() : target.getClass();
    return proceed(call, plan(call.getMethod(), type), 0);
  }

  private Object proceed(MethodInvocation call, List<Step> steps, int next) throws Throwable {
    if (next == steps.size()) {
      return call.proceed();
    }
    return locker
        .get()
        .call(
            steps.get(next).apply(call.getArguments()),
            call.getMethod().getReturnType(),
            () -> proceed(call, steps, next + 1));
  }

  private List<Step> plan(Method method, Class<?> type) {
    MethodClassKey key = new MethodClassKey(method, type);
    List<Step> steps = plans.get(key);
    if (steps == null) {
      LockedMethods bean = LockedMethods.of(type);
      steps = planner.plan(bean, bean.implementation(method));
      plans.put(key, steps);
    }
    return steps;
  }

  private static final class AnnotatedMethods extends StaticMethodMatcherPointcut {
    AnnotatedMethods() {
      setClassFilter(type -> !LockedMethods.of(type).annotations().isEmpty());
    }

    @Override
    public boolean matches(Method method, Class<?> type) {
      LockedMethods bean = LockedMethods.of(type);
      return bean.annotations().containsKey(bean.implementation(method));
    }
  }
}
