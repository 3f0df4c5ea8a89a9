package dev.sidelock.processor;

import dev.sidelock.processor.check.TypeView;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import javax.annotation.processing.ProcessingEnvironment;
import javax.lang.model.element.Element;
import javax.lang.model.element.ExecutableElement;
import javax.lang.model.element.Modifier;
import javax.lang.model.element.TypeElement;
import javax.lang.model.type.ArrayType;
import javax.lang.model.type.DeclaredType;
import javax.lang.model.type.ExecutableType;
import javax.lang.model.type.PrimitiveType;
import javax.lang.model.type.TypeKind;
import javax.lang.model.type.TypeMirror;
import javax.lang.model.type.TypeVariable;
import javax.lang.model.type.WildcardType;
import javax.lang.model.util.ElementFilter;

/** A type as the compiler sees it. {@code bound} says that it only bounds the real type. */
record MirrorView(ProcessingEnvironment env, TypeMirror type, boolean bound) implements TypeView {
  static Optional<TypeView> of(ProcessingEnvironment env, TypeMirror type) {
    return of(env, type, false);
  }

  private static Optional<TypeView> of(ProcessingEnvironment env, TypeMirror type, boolean bound) {
    if (type.getKind().isPrimitive()) {
      return of(env, env.getTypeUtils().boxedClass((PrimitiveType) type).asType());
    }
    return switch (type.getKind()) {
      case DECLARED, ARRAY -> Optional.of(new MirrorView(env, type, bound));
      case TYPEVAR -> of(env, ((TypeVariable) type).getUpperBound(), true);
      case WILDCARD ->
          Optional.ofNullable(((WildcardType) type).getExtendsBound())
              .flatMap(upper -> of(env, upper, true));
      default -> Optional.empty();
    };
  }

  /** A class and everything that it extends or implements, nearest first. */
  static Stream<DeclaredType> hierarchy(ProcessingEnvironment env, TypeMirror type) {
    if (type.getKind() != TypeKind.DECLARED) {
      return Stream.empty();
    }
    return Stream.concat(
        Stream.of((DeclaredType) type),
        env.getTypeUtils().directSupertypes(type).stream().flatMap(up -> hierarchy(env, up)));
  }

  @Override
  public String name() {
    return type instanceof DeclaredType declared ? nameOf(declared) : type.toString();
  }

  @Override
  public boolean isA(Class<?> other) {
    return as(other).isPresent();
  }

  @Override
  public boolean isAbstract() {
    return bound
        || type instanceof DeclaredType declared
            && declared.asElement().getModifiers().contains(Modifier.ABSTRACT);
  }

  @Override
  public Optional<TypeView> element() {
    if (type instanceof ArrayType array) {
      return of(env, array.getComponentType());
    }
    return as(Iterable.class)
        .filter(iterable -> !isA(java.util.Map.class))
        .flatMap(iterable -> iterable.getTypeArguments().stream().findFirst())
        .flatMap(argument -> of(env, argument));
  }

  @Override
  public List<Member> members() {
    if (!(type instanceof DeclaredType declared)) {
      return List.of(new Member("length", true, Optional::empty));
    }
    // Lombok has run by the last round, so its getters are among these.
    List<Member> members = new ArrayList<>();
    var all = env.getElementUtils().getAllMembers((TypeElement) declared.asElement());
    for (Element field : ElementFilter.fieldsIn(all)) {
      add(members, declared, field);
    }
    for (ExecutableElement method : ElementFilter.methodsIn(all)) {
      if (method.getParameters().isEmpty()) {
        add(members, declared, method);
      }
    }
    return members;
  }

  private void add(List<Member> members, DeclaredType owner, Element member) {
    if (member.getModifiers().contains(Modifier.PUBLIC)) {
      String name = member.getSimpleName().toString();
      members.add(new Member(name, member.getKind().isField(), () -> typeOf(owner, member)));
    }
  }

  private Optional<TypeView> typeOf(DeclaredType owner, Element member) {
    TypeMirror resolved = env.getTypeUtils().asMemberOf(owner, member);
    return of(env, resolved instanceof ExecutableType method ? method.getReturnType() : resolved);
  }

  private Optional<DeclaredType> as(Class<?> other) {
    return hierarchy(env, type).filter(up -> nameOf(up).equals(other.getName())).findFirst();
  }

  private String nameOf(DeclaredType declared) {
    return env.getElementUtils().getBinaryName((TypeElement) declared.asElement()).toString();
  }
}
