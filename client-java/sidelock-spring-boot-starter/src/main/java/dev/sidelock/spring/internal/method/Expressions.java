package dev.sidelock.spring.internal.method;

import dev.sidelock.processor.check.DurationText;
import dev.sidelock.processor.check.ExpressionCheck;
import dev.sidelock.processor.check.Parameters;
import java.lang.reflect.Method;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.springframework.boot.convert.DurationStyle;
import org.springframework.context.ApplicationContext;
import org.springframework.core.DefaultParameterNameDiscoverer;
import org.springframework.core.ResolvableType;
import org.springframework.expression.EvaluationException;
import org.springframework.expression.spel.SpelCompilerMode;
import org.springframework.expression.spel.SpelParserConfiguration;
import org.springframework.expression.spel.standard.SpelExpression;
import org.springframework.expression.spel.standard.SpelExpressionParser;
import org.springframework.expression.spel.support.StandardEvaluationContext;

/** Checks and parses an annotation's texts, once, into functions of a call's arguments. */
final class Expressions {
  /** Compiled SpEL, which an application may turn on globally, does not convert operands. */
  private static final SpelExpressionParser PARSER =
      new SpelExpressionParser(new SpelParserConfiguration(SpelCompilerMode.OFF, null));

  private final ApplicationContext context;
  private final StandardEvaluationContext shared;

  Expressions(ApplicationContext context) {
    this.context = context;
    this.shared = CallContext.shared(context, context.getClassLoader());
  }

  /** An expression's value for a call, and the words that name it in an error. */
  record Value(String source, Function<Object[], Object> of) {}

  /** The texts of {@code annotation}, which applies to {@code implementation} in {@code bean}. */
  Texts of(LockAnnotation annotation, Method implementation, Class<?> bean) {
    // An interface from a jar built without -parameters borrows the implementation's names.
    List<String> names =
        Stream.of(annotation.method(), implementation)
            .map(new DefaultParameterNameDiscoverer()::getParameterNames)
            .filter(found -> found != null)
            .findFirst()
            .map(List::of)
            .orElse(List.of());
    var types =
        IntStream.range(0, implementation.getParameterCount())
            .mapToObj(index -> ResolvableType.forMethodParameter(implementation, index, bean))
            .map(ReflectedView::of)
            .toList();
    String method = bean.getSimpleName() + "." + implementation.getName();
    return new Texts(annotation, new Parameters(names, types), method);
  }

  /** One annotation's attributes. */
  final class Texts {
    private final LockAnnotation annotation;
    private final Parameters parameters;
    private final String method;

    private Texts(LockAnnotation annotation, Parameters parameters, String method) {
      this.annotation = annotation;
      this.parameters = parameters;
      this.method = method;
    }

    LockAnnotation annotation() {
      return annotation;
    }

    String plain(String attribute) {
      return context.getEnvironment().resolveRequiredPlaceholders(annotation.text(attribute));
    }

    List<Value> values(String attribute) {
      return annotation.texts(attribute).stream().map(text -> parse(attribute, text)).toList();
    }

    /** A call's duration, unless the attribute is empty. */
    Function<Object[], Optional<Duration>> duration(String attribute, Duration least) {
      String text = plain(attribute);
      Optional<String> expression = DurationText.expression(text);
      if (expression.isPresent()) {
        Value value = parse(attribute, expression.get());
        return arguments ->
            Optional.of(toDuration(value.of().apply(arguments), least, value.source()));
      }
      Optional<Duration> fixed =
          text.isBlank() ? Optional.empty() : Optional.of(toDuration(text, least, attribute));
      return arguments -> fixed;
    }

    private Value parse(String attribute, String text) {
      String written = attribute + " = \"" + text + "\"";
      ExpressionCheck check = new ExpressionCheck(text, parameters, context::containsBean);
      if (!check.problems().isEmpty()) {
        throw new IllegalArgumentException(written + ": " + check.problems().get(0));
      }
      SpelExpression parsed = PARSER.parseRaw(text);
      Operand.guardAll(parsed.getAST());
      Map<String, Integer> positions = check.variables();
      String source = written + " on " + method;
      return new Value(
          source,
          arguments -> {
            try {
              return parsed.getValue(new CallContext(shared, positions, arguments));
            } catch (EvaluationException e) {
              throw new IllegalArgumentException(source + " has no value: " + e.getMessage(), e);
            }
          });
    }
  }

  private static Duration toDuration(Object value, Duration least, String source) {
    IllegalArgumentException cause = null;
    try {
      Duration duration =
          value instanceof Duration given
              ? given
              : DurationStyle.detectAndParse(String.valueOf(value).replace(" ", ""));
      if (duration.compareTo(least) >= 0) {
        return duration;
      }
    } catch (IllegalArgumentException unreadable) {
      cause = unreadable;
    }
    throw new IllegalArgumentException(
        "%s gives %s, which is not a duration of %d ms or more, such as 500ms or 10s"
            .formatted(source, value, least.toMillis()),
        cause);
  }
}
