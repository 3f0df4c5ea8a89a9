package dev.sidelock.processor;

import dev.sidelock.processor.check.DurationText;
import dev.sidelock.processor.check.ExpressionCheck;
import dev.sidelock.processor.check.Parameters;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import javax.annotation.processing.AbstractProcessor;
import javax.annotation.processing.ProcessingEnvironment;
import javax.annotation.processing.RoundEnvironment;
import javax.annotation.processing.SupportedAnnotationTypes;
import javax.lang.model.SourceVersion;
import javax.lang.model.element.Element;
import javax.lang.model.element.ElementKind;
import javax.lang.model.element.ExecutableElement;
import javax.lang.model.element.TypeElement;
import javax.lang.model.element.VariableElement;
import javax.lang.model.util.ElementFilter;
import javax.tools.Diagnostic;

/**
 * Fails the build on a lock expression that names an unknown parameter or property. It looks at
 * every annotation, since a team's own may stand for a lock, and claims none.
 */
@SupportedAnnotationTypes("*")
public final class LockProcessor extends AbstractProcessor {
  private static final List<String> KEYS = List.of("fieldId", "fieldOrderNo", "key", "keys");
  private static final List<String> DURATIONS = List.of("expire", "acquireTimeout", "window");

  private final Set<String> sourceTypes = new LinkedHashSet<>();
  private final Set<Element> unretained = new HashSet<>();

  @Override
  public SourceVersion getSupportedSourceVersion() {
    return SourceVersion.latestSupported();
  }

  @Override
  public synchronized void init(ProcessingEnvironment env) {
    super.init(env);
    try {
      SelfCallScanner.install(env);
    } catch (IllegalArgumentException | NoClassDefFoundError notJavac) {
      env.getMessager()
          .printMessage(
              Diagnostic.Kind.NOTE,
              "sidelock: this compiler shows no method bodies; self-calls are not checked");
    }
  }

  @Override
  public boolean process(Set<? extends TypeElement> annotations, RoundEnvironment round) {
    for (TypeElement type : ElementFilter.typesIn(round.getRootElements())) {
      sourceTypes.add(type.getQualifiedName().toString());
    }
    // Only in the last round does everything exist that other processors generate.
    if (round.processingOver() && !round.errorRaised()) {
      for (String name : sourceTypes) {
        processingEnv.getElementUtils().getAllTypeElements(name).forEach(this::checkType);
      }
    }
    return false;
  }

  private void checkType(TypeElement type) {
    ElementFilter.typesIn(type.getEnclosedElements()).forEach(this::checkType);
    if (type.getKind() != ElementKind.ANNOTATION_TYPE) {
      for (LockMirror lock : LockMirror.on(type, processingEnv.getElementUtils())) {
        error("a lock annotation on a class locks nothing; put it on the methods", type, lock);
      }
    }
    for (ExecutableElement method : ElementFilter.methodsIn(type.getEnclosedElements())) {
      for (LockMirror lock : LockMirror.on(method, processingEnv.getElementUtils())) {
        checkRetention(method, lock);
        for (String attribute : KEYS) {
          lock.texts(attribute).stream()
              .filter(text -> !text.isBlank())
              .forEach(text -> check(method, lock, attribute, text));
        }
        for (String attribute : DURATIONS) {
          lock.texts(attribute).stream()
              .filter(text -> !text.contains("${"))
              .flatMap(text -> DurationText.expression(text).stream())
              .forEach(text -> check(method, lock, attribute, text));
        }
      }
    }
  }

  private void check(ExecutableElement method, LockMirror lock, String attribute, String text) {
    List<? extends VariableElement> declared = method.getParameters();
    Parameters parameters =
        new Parameters(
            declared.stream().map(parameter -> parameter.getSimpleName().toString()).toList(),
            declared.stream().map(each -> MirrorView.of(processingEnv, each.asType())).toList());
    for (String problem : new ExpressionCheck(text, parameters, bean -> true).problems()) {
      error("%s = \"%s\": %s".formatted(attribute, text, problem), method, lock);
    }
  }

  /** At the first use, since the annotation may come from a jar that was built unchecked. */
  private void checkRetention(ExecutableElement method, LockMirror lock) {
    for (Element annotation : lock.through()) {
      Retention retention = annotation.getAnnotation(Retention.class);
      if ((retention == null || retention.value() != RetentionPolicy.RUNTIME)
          && unretained.add(annotation)) {
        String message = "@%s locks nothing until it has @Retention(RetentionPolicy.RUNTIME)";
        error(message.formatted(annotation), method, lock);
      }
    }
  }

  private void error(String message, Element element, LockMirror lock) {
    processingEnv
        .getMessager()
        .printMessage(Diagnostic.Kind.ERROR, message, element, lock.written());
  }
}
