package dev.sidelock.spring.internal.method;

import dev.sidelock.spring.internal.hold.Results;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Future;
import java.util.stream.Stream;
import org.springframework.aop.support.AopUtils;
import org.springframework.beans.factory.DisposableBean;
import org.springframework.beans.factory.InitializingBean;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.core.ResolvableType;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.core.annotation.MergedAnnotations;
import org.springframework.core.annotation.MergedAnnotations.SearchStrategy;
import org.springframework.scheduling.annotation.Async;
import org.springframework.util.ClassUtils;

/**
 * A class's methods that carry a lock annotation, on themselves or on any method that they
 * override. Annotations from all of those places apply, so that none is ever ignored.
 */
final class LockedMethods {
  static final String CALLBACK_RUNS_UNLOCKED =
      "Spring calls a life-cycle method without the proxy, so it would run unlocked;"
          + " use SidelockTemplate in it";

  private static final ClassValue<LockedMethods> OF_CLASS =
      new ClassValue<>() {
        @Override
        protected LockedMethods computeValue(Class<?> type) {
          return new LockedMethods(ClassUtils.getUserClass(type));
        }
      };

  /** Spring calls such a method on the bean itself. By name, as most are optional. */
  private static final List<String> CALLBACKS =
      List.of(
          "jakarta.annotation.PostConstruct",
          "jakarta.annotation.PreDestroy",
          "jakarta.annotation.Resource",
          "jakarta.inject.Inject",
          "javax.annotation.PostConstruct",
          "javax.annotation.PreDestroy",
          Autowired.class.getName(),
          Value.class.getName());

  private final Class<?> type;
  private final Map<Method, List<LockAnnotation>> annotations = new LinkedHashMap<>();

  private LockedMethods(Class<?> type) {
    this.type = type;
    for (Class<?> declaring : hierarchy(type).distinct().toList()) {
      for (Method method : declaredMethods(declaring)) {
        List<LockAnnotation> found = method.isSynthetic() ? List.of() : LockAnnotation.on(method);
        if (!found.isEmpty()) {
          annotations.computeIfAbsent(implementation(method), m -> new ArrayList<>()).addAll(found);
        }
      }
    }
  }

  static LockedMethods of(Class<?> type) {
    return OF_CLASS.get(type);
  }

  Class<?> type() {
    return type;
  }

  /** The annotations of each implementing method. */
  Map<Method, List<LockAnnotation>> annotations() {
    return annotations;
  }

  Method implementation(Method method) {
    return AopUtils.getMostSpecificMethod(method, type);
  }

  /** Fails for a method whose work a proxy cannot keep under its lock. */
  void checkLockable(Method method) {
    // The methods of a generated repository or mapper are final, but are called by interface.
    int unreachable =
        Modifier.PRIVATE | Modifier.STATIC | (Proxy.isProxyClass(type) ? 0 : Modifier.FINAL);
    if ((method.getModifiers() & unreachable) != 0) {
      throw new IllegalArgumentException(
          "a proxy cannot intercept a %s method, so it would run unlocked"
              .formatted(Modifier.toString(method.getModifiers() & unreachable)));
    }
    if ((method.getModifiers() & (Modifier.PUBLIC | Modifier.PROTECTED)) == 0
        && !method.getDeclaringClass().getPackageName().equals(type.getPackageName())) {
      throw new IllegalArgumentException(
          "a proxy cannot intercept a package-private method from another package");
    }
    if (isCallback(method)) {
      throw new IllegalArgumentException(CALLBACK_RUNS_UNLOCKED);
    }
    if (Stream.of(method.getParameterTypes())
        .anyMatch(parameter -> parameter.getName().equals("kotlin.coroutines.Continuation"))) {
      throw new IllegalArgumentException("a suspend function would resume unlocked");
    }
    ResolvableType returned = ResolvableType.forMethodReturnType(method, type);
    Class<?> raw = returned.toClass();
    Results.refuseDeferred(raw);
    boolean stage = raw == CompletionStage.class || raw == CompletableFuture.class;
    if (stage || raw.getName().equals("org.springframework.http.ResponseEntity")) {
      Results.refuseDeferred(returned.getGeneric(0).toClass());
    } else if (CompletionStage.class.isAssignableFrom(raw)
        || Future.class.isAssignableFrom(raw) && !isAsync(method)) {
      throw new IllegalArgumentException(
          "the lock cannot follow a returned %s; return a CompletableFuture"
              .formatted(raw.getName()));
    }
  }

  private boolean isCallback(Method method) {
    MergedAnnotations marks = MergedAnnotations.from(method, SearchStrategy.TYPE_HIERARCHY);
    return CALLBACKS.stream().anyMatch(marks::isPresent)
        || implementsMethodOf(InitializingBean.class, method)
        || implementsMethodOf(DisposableBean.class, method);
  }

  private boolean implementsMethodOf(Class<?> callback, Method method) {
    return callback.isAssignableFrom(type) && ClassUtils.hasMethod(callback, method);
  }

  boolean isAsync(Method method) {
    return AnnotatedElementUtils.hasAnnotation(method, Async.class)
        || AnnotatedElementUtils.hasAnnotation(type, Async.class);
  }

  private static Method[] declaredMethods(Class<?> type) {
    try {
      return type.getDeclaredMethods();
    } catch (NoClassDefFoundError optionalDependency) {
      // Libraries have such classes. Spring cannot proxy them, nor read any annotation of theirs.
      return new Method[0];
    }
  }

  private static Stream<Class<?>> hierarchy(Class<?> type) {
    if (type == null || type.getName().startsWith("java.")) {
      return Stream.empty();
    }
    Stream<Class<?>> above =
        Stream.concat(Stream.ofNullable(type.getSuperclass()), Stream.of(type.getInterfaces()));
    return Stream.concat(Stream.of(type), above.flatMap(LockedMethods::hierarchy));
  }
}
