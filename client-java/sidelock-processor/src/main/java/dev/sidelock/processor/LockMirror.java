package dev.sidelock.processor;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.lang.model.element.AnnotationMirror;
import javax.lang.model.element.AnnotationValue;
import javax.lang.model.element.Element;
import javax.lang.model.element.ExecutableElement;
import javax.lang.model.element.TypeElement;
import javax.lang.model.util.Elements;

/**
 * A lock annotation on a method, be it direct, repeated or inside a team's own annotation.
 *
 * @param written the annotation as it stands on the method
 * @param through the types of the annotations that lead to the lock, its own among them
 * @param values the lock's attributes, after the team's annotation has overridden them
 */
record LockMirror(
    AnnotationMirror written, List<Element> through, Map<String, AnnotationValue> values) {
  private static final String ALIAS_FOR = "org.springframework.core.annotation.AliasFor";
  private static final Set<String> LOCKS =
      Set.of(
          "dev.sidelock.spring.LockOrder",
          "dev.sidelock.spring.RepeatLock",
          "dev.sidelock.spring.WithLock");

  static List<LockMirror> on(Element method, Elements elements) {
    List<LockMirror> found = new ArrayList<>();
    for (AnnotationMirror written : unwrap(method)) {
      new Search(elements, written, found, new HashSet<>()).visit(written, Map.of());
    }
    return found;
  }

  /** The strings of an attribute, which may be one or an array. */
  List<String> texts(String attribute) {
    AnnotationValue value = values.get(attribute);
    return value == null ? List.of() : flatten(value, String.class);
  }

  /** An element's annotations, with the repeated ones taken out of their container. */
  private static List<AnnotationMirror> unwrap(Element element) {
    List<AnnotationMirror> all = new ArrayList<>(element.getAnnotationMirrors());
    for (AnnotationMirror annotation : element.getAnnotationMirrors()) {
      for (var entry : annotation.getElementValues().entrySet()) {
        if (entry.getKey().getSimpleName().contentEquals("value")) {
          all.addAll(flatten(entry.getValue(), AnnotationMirror.class));
        }
      }
    }
    return all;
  }

  private static <T> List<T> flatten(AnnotationValue value, Class<T> type) {
    List<?> items = value.getValue() instanceof List<?> list ? list : List.of(value);
    return items.stream()
        .map(item -> ((AnnotationValue) item).getValue())
        .filter(type::isInstance)
        .map(type::cast)
        .toList();
  }

  private static String nameOf(AnnotationMirror annotation) {
    return ((TypeElement) annotation.getAnnotationType().asElement()).getQualifiedName().toString();
  }

  /** The name of the attribute that this one overrides: its own, unless it is an alias. */
  private static String overrides(ExecutableElement attribute) {
    return attribute.getAnnotationMirrors().stream()
        .filter(annotation -> nameOf(annotation).equals(ALIAS_FOR))
        .flatMap(alias -> alias.getElementValues().values().stream())
        .flatMap(value -> flatten(value, String.class).stream())
        .findFirst()
        .orElse(attribute.getSimpleName().toString());
  }

  private record Search(
      Elements elements, AnnotationMirror written, List<LockMirror> found, Set<Element> path) {
    void visit(AnnotationMirror annotation, Map<String, AnnotationValue> outer) {
      String name = nameOf(annotation);
      Element type = annotation.getAnnotationType().asElement();
      if (name.startsWith("java.") || !path.add(type)) {
        return;
      }
      Map<String, AnnotationValue> values = new HashMap<>();
      for (var entry : elements.getElementValuesWithDefaults(annotation).entrySet()) {
        ExecutableElement attribute = entry.getKey();
        AnnotationValue value = outer.get(attribute.getSimpleName().toString());
        if (value == null && !annotation.getElementValues().containsKey(attribute)) {
          values.putIfAbsent(overrides(attribute), entry.getValue());
        } else {
          values.put(overrides(attribute), value == null ? entry.getValue() : value);
        }
      }
      if (LOCKS.contains(name)) {
        found.add(new LockMirror(written, List.copyOf(path), values));
      } else {
        unwrap(type).forEach(meta -> visit(meta, values));
      }
      path.remove(type);
    }
  }
}
