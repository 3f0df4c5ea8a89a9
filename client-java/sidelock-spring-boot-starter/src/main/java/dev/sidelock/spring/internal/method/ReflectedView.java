package dev.sidelock.spring.internal.method;

import dev.sidelock.processor.check.TypeView;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Type;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.springframework.core.ResolvableType;
import org.springframework.util.ClassUtils;

/** A declared type as reflection sees it. */
record ReflectedView(ResolvableType type, Class<?> erased) implements TypeView {
  static Optional<TypeView> of(ResolvableType type) {
    return Optional.ofNullable(type.resolve())
        .map(erased -> new ReflectedView(type, ClassUtils.resolvePrimitiveIfNecessary(erased)));
  }

  @Override
  public String name() {
    return erased.getTypeName();
  }

  @Override
  public boolean isA(Class<?> other) {
    return other.isAssignableFrom(erased);
  }

  @Override
  public boolean isAbstract() {
    return !erased.isArray() && (Modifier.isAbstract(erased.getModifiers()) || isOnlyABound());
  }

  @Override
  public Optional<TypeView> element() {
    if (erased.isArray()) {
      return of(type.getComponentType());
    }
    return isA(Map.class) ? Optional.empty() : of(type.as(Iterable.class).getGeneric(0));
  }

  @Override
  public List<Member> members() {
    if (erased.isArray()) {
      return List.of(new Member("length", true, Optional::empty));
    }
    List<Member> members = new ArrayList<>();
    for (Field field : erased.getFields()) {
      members.add(member(field, field.getGenericType()));
    }
    for (Method method : erased.getMethods()) {
      if (method.getParameterCount() == 0) {
        members.add(member(method, method.getGenericReturnType()));
      }
    }
    return members;
  }

  private Member member(java.lang.reflect.Member member, Type declared) {
    return new Member(
        member.getName(),
        member instanceof Field,
        () -> of(ResolvableType.forType(declared, type.as(member.getDeclaringClass()))));
  }

  /** Whether this is a wildcard or a variable that nothing binds, known only by its bound. */
  private boolean isOnlyABound() {
    return ResolvableType.forClassWithGenerics(List.class, type).hasUnresolvableGenerics()
        && !type.hasGenerics();
  }
}
