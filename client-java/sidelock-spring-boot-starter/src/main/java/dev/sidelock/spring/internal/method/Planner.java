package dev.sidelock.spring.internal.method;

import dev.sidelock.LockRequest;
import dev.sidelock.spring.LockOrder;
import dev.sidelock.spring.OnLockFailure;
import dev.sidelock.spring.RepeatLock;
import dev.sidelock.spring.WithLock;
import dev.sidelock.spring.internal.hold.Keys;
import dev.sidelock.spring.internal.hold.Wanted;
import dev.sidelock.spring.internal.method.Expressions.Texts;
import dev.sidelock.spring.internal.method.Expressions.Value;
import dev.sidelock.spring.internal.web.Submits;
import java.lang.reflect.Method;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.springframework.context.ApplicationContext;
import org.springframework.core.annotation.MergedAnnotations;
import org.springframework.core.annotation.MergedAnnotations.SearchStrategy;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.util.Assert;
import org.springframework.util.ClassUtils;

/** Does once for a method all that can be done before its arguments are known. */
final class Planner {
  private static final Duration SHORTEST_LEASE = Duration.ofMillis(1);

  private final ApplicationContext context;
  private final Expressions expressions;
  private final Supplier<Keys> keys;
  private final Supplier<Duration> acquireTimeout;

  /** Turns a call's arguments into one lock request. */
  interface Step extends Function<Object[], Wanted> {}

  Planner(ApplicationContext context, Supplier<Keys> keys, Supplier<Duration> acquireTimeout) {
    this.context = context;
    this.expressions = new Expressions(context);
    this.keys = keys;
    this.acquireTimeout = acquireTimeout;
  }

  /** Outermost first: a double submit is turned away before it waits for any order. */
  List<Step> plan(LockedMethods bean, Method method) {
    try {
      bean.checkLockable(method);
      List<Texts> all =
          bean.annotations().get(method).stream()
              .map(annotation -> expressions.of(annotation, method, bean.type()))
              .toList();
      Assert.isTrue(
          only(RepeatLock.class, all).isEmpty() || !bean.isAsync(method) && !isScheduled(method),
          "@RepeatLock needs the thread of an HTTP request, which an @Async or @Scheduled method"
              + " does not run on; put it on the caller, or use @WithLock");
      List<Step> steps = new ArrayList<>();
      only(RepeatLock.class, all).forEach(texts -> steps.add(repeat(texts)));
      if (!only(LockOrder.class, all).isEmpty()) {
        steps.add(orders(only(LockOrder.class, all)));
      }
      only(WithLock.class, all).forEach(texts -> steps.add(named(texts)));
      return steps;
    } catch (IllegalArgumentException mistake) {
      throw new IllegalStateException(
          "cannot lock %s.%s: %s"
              .formatted(bean.type().getName(), method.getName(), mistake.getMessage()));
    }
  }

  private Step orders(List<Texts> annotations) {
    List<BiConsumer<Set<String>, Object[]>> fields = new ArrayList<>();
    Set<String> orderTypes = new LinkedHashSet<>();
    Set<Kind> kinds = new LinkedHashSet<>();
    long seconds = 0;
    for (Texts texts : annotations) {
      String type = texts.annotation().text("orderType");
      Assert.hasText(type, "orderType is empty");
      int before = fields.size();
      for (Value id : texts.values("fieldId")) {
        fields.add((all, args) -> keys.get().addIds(all, type, id.of().apply(args), id.source()));
      }
      for (Value no : texts.values("fieldOrderNo")) {
        fields.add((all, args) -> Keys.addNumbers(all, type, no.of().apply(args), no.source()));
      }
      Assert.isTrue(fields.size() > before, "@LockOrder needs fieldId or fieldOrderNo");
      orderTypes.add(type);
      kinds.add(kind(texts));
      seconds = Math.max(seconds, texts.annotation().number("waitTime"));
    }
    Assert.isTrue(
        kinds.size() == 1,
        "its orders are one request, so fair, shared, permits and store must agree");
    Kind kind = kinds.iterator().next();
    List<String> types = List.copyOf(orderTypes);
    Duration wait = Duration.ofSeconds(seconds);
    UnaryOperator<LockRequest> options = request -> kind.applyTo(request).waitFor(wait);
    return arguments -> {
      Set<String> all = new LinkedHashSet<>();
      fields.forEach(field -> field.accept(all, arguments));
      return new Wanted(all, types, options, OnLockFailure.THROW_EXCEPTION);
    };
  }

  private Step named(Texts texts) {
    LockAnnotation annotation = texts.annotation();
    String name = texts.plain("name").isBlank() ? methodName(annotation) : texts.plain("name");
    List<String> types = List.of(name);
    List<Value> values = new ArrayList<>(texts.values("key"));
    values.addAll(texts.values("keys"));
    Kind kind = kind(texts);
    var expire = texts.duration("expire", SHORTEST_LEASE);
    var timeout = texts.duration("acquireTimeout", Duration.ZERO);
    OnLockFailure onBusy = annotation.get("onLockFailure", OnLockFailure.class);
    return arguments -> {
      Set<String> all = values.isEmpty() ? Set.of(name) : new LinkedHashSet<>();
      values.forEach(key -> Keys.addNamed(all, name, key.of().apply(arguments), key.source()));
      UnaryOperator<LockRequest> options =
          plain -> {
            Duration wait = timeout.apply(arguments).orElseGet(acquireTimeout);
            LockRequest request = kind.applyTo(plain).waitFor(wait);
            return expire.apply(arguments).map(request::lease).orElse(request);
          };
      return new Wanted(all, types, options, onBusy);
    };
  }

  private Step repeat(Texts texts) {
    Assert.isTrue(
        ClassUtils.isPresent("jakarta.servlet.ServletRequest", context.getClassLoader()),
        "@RepeatLock needs a servlet web application");
    LockAnnotation annotation = texts.annotation();
    long failTimes = annotation.number("failTimes");
    Assert.isTrue(failTimes != 0, "failTimes is a lease of 1 second or more, or -1 to renew");
    Duration wait = Duration.ofSeconds(Math.max(0, annotation.number("waitTime")));
    Kind kind = new Kind(false, false, 0, texts.plain("store").strip());
    var window = texts.duration("window", Duration.ZERO);
    String name = methodName(annotation);
    List<String> types = List.of(name);
    Submits submits =
        new Submits(context, name, annotation.flag("concatUserId"), annotation.text("errorCode"));
    return arguments -> {
      UnaryOperator<LockRequest> options =
          plain -> {
            LockRequest request =
                kind.applyTo(plain)
                    .waitFor(wait)
                    .keep(window.apply(arguments).orElse(Duration.ZERO));
            return failTimes > 0 ? request.lease(Duration.ofSeconds(failTimes)) : request;
          };
      Set<String> key = Set.of(submits.key(arguments));
      return new Wanted(key, types, options, OnLockFailure.THROW_EXCEPTION, submits::refusal);
    };
  }

  private static Kind kind(Texts texts) {
    LockAnnotation annotation = texts.annotation();
    return new Kind(
        annotation.flag("fair"),
        annotation.flag("shared"),
        Math.toIntExact(annotation.number("permits")),
        texts.plain("store").strip());
  }

  private static boolean isScheduled(Method method) {
    return MergedAnnotations.from(method, SearchStrategy.TYPE_HIERARCHY).isPresent(Scheduled.class);
  }

  private static String methodName(LockAnnotation annotation) {
    return ClassUtils.getQualifiedMethodName(annotation.method());
  }

  private static List<Texts> only(Class<?> type, List<Texts> all) {
    return all.stream().filter(texts -> texts.annotation().type() == type).toList();
  }
}
