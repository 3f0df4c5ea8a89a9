package dev.sidelock.spring.internal.method;

import java.lang.reflect.Method;
import java.util.List;
import java.util.stream.Stream;
import org.springframework.beans.factory.DisposableBean;
import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.beans.factory.support.AbstractBeanDefinition;
import org.springframework.util.ClassUtils;

/** The init and destroy methods that a bean's definition names, or that Spring infers. */
final class CallbackMethods {
  private CallbackMethods() {}

  static void refuseLocked(BeanDefinition definition, LockedMethods bean) {
    List<String> names =
        definition instanceof AbstractBeanDefinition full ? names(full, bean.type()) : List.of();
    for (Method method : bean.annotations().keySet()) {
      if (method.getParameterCount() == 0 && names.contains(method.getName())) {
        throw new IllegalStateException(
            "cannot lock %s.%s: %s"
                .formatted(
                    bean.type().getName(), method.getName(), LockedMethods.CALLBACK_RUNS_UNLOCKED));
      }
    }
  }

  private static List<String> names(AbstractBeanDefinition definition, Class<?> type) {
    return Stream.of(definition.getInitMethodNames(), destroyMethods(definition, type))
        .filter(names -> names != null)
        .flatMap(Stream::of)
        .toList();
  }

  private static String[] destroyMethods(AbstractBeanDefinition definition, Class<?> type) {
    String named = definition.getDestroyMethodName();
    boolean inferred =
        named == null
            ? AutoCloseable.class.isAssignableFrom(type)
            : named.equals(AbstractBeanDefinition.INFER_METHOD);
    if (!inferred || DisposableBean.class.isAssignableFrom(type)) {
      return definition.getDestroyMethodNames();
    }
    return new String[] {ClassUtils.hasMethod(type, "close") ? "close" : "shutdown"};
  }
}
