package dev.sidelock.processor.check;

import dev.sidelock.processor.check.TypeView.Member;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import org.springframework.expression.ExpressionException;
import org.springframework.expression.spel.SpelNode;
import org.springframework.expression.spel.ast.BeanReference;
import org.springframework.expression.spel.ast.CompoundExpression;
import org.springframework.expression.spel.ast.Indexer;
import org.springframework.expression.spel.ast.InlineMap;
import org.springframework.expression.spel.ast.Projection;
import org.springframework.expression.spel.ast.PropertyOrFieldReference;
import org.springframework.expression.spel.ast.Selection;
import org.springframework.expression.spel.ast.VariableReference;
import org.springframework.expression.spel.standard.SpelExpressionParser;
import org.springframework.util.StringUtils;

/**
 * Follows a SpEL expression through the declared types. Wherever a type is not known, the rest of
 * that path is accepted.
 */
public final class ExpressionCheck {
  private static final Optional<TypeView> UNKNOWN = Optional.empty();

  private final Parameters parameters;
  private final Predicate<String> isBean;
  private final Map<String, Integer> variables = new HashMap<>();
  private final List<String> problems = new ArrayList<>();
  private int projections;

  /** Checks {@code expression} for a method with these parameters. */
  public ExpressionCheck(String expression, Parameters parameters, Predicate<String> isBean) {
    this.parameters = parameters;
    this.isBean = isBean;
    try {
      walk(new SpelExpressionParser().parseRaw(expression).getAST(), UNKNOWN, UNKNOWN);
    } catch (ExpressionException e) {
      problems.add("this is not SpEL: " + e.getSimpleMessage());
    } catch (IllegalArgumentException | IllegalStateException e) {
      problems.add("this is not SpEL: " + e.getMessage());
    }
  }

  /** What is wrong, as sentences for the programmer. */
  public List<String> problems() {
    return problems;
  }

  /** The position of each parameter that the expression names. */
  public Map<String, Integer> variables() {
    return variables;
  }

  /** The type of {@code node}, applied to {@code target}, where {@code #this} is {@code scope}. */
  private Optional<TypeView> walk(
      SpelNode node, Optional<TypeView> target, Optional<TypeView> scope) {
    if (node instanceof CompoundExpression) {
      Optional<TypeView> type = walk(node.getChild(0), scope, scope);
      for (int i = 1; i < node.getChildCount(); i++) {
        type =
            node.getChild(i) instanceof PropertyOrFieldReference step
                ? type.flatMap(owner -> property(owner, step.getName()))
                : walk(node.getChild(i), type, scope);
      }
      return type;
    }
    if (node instanceof VariableReference) {
      return variable(node.toStringAST().substring(1), scope);
    }
    if (node instanceof PropertyOrFieldReference bare) {
      return bareName(bare.getName(), scope);
    }
    if (node instanceof Projection || node instanceof Selection) {
      return eachElement(node, target);
    }
    if (node instanceof BeanReference) {
      String bean = node.toStringAST().substring(1).replace("'", "");
      if (!isBean.test(bean)) {
        problems.add("there is no bean named " + bean);
      }
    }
    for (int i = 0; i < node.getChildCount(); i++) {
      boolean mapKey = node instanceof Indexer || node instanceof InlineMap && i % 2 == 0;
      if (!(mapKey && node.getChild(i) instanceof PropertyOrFieldReference)) {
        walk(node.getChild(i), scope, scope);
      }
    }
    return node instanceof Indexer ? target.flatMap(TypeView::element) : UNKNOWN;
  }

  private Optional<TypeView> eachElement(SpelNode node, Optional<TypeView> target) {
    Optional<TypeView> element = target.flatMap(TypeView::element);
    projections++;
    walk(node.getChild(0), element, element);
    projections--;
    if (node instanceof Projection) {
      return UNKNOWN;
    }
    return node.toStringAST().matches("(?s)\\??\\?\\[.*") ? target : element;
  }

  private Optional<TypeView> variable(String name, Optional<TypeView> scope) {
    if (name.equals("this") && projections > 0) {
      return scope;
    }
    int index = parameters.indexOf(name);
    if (index >= 0) {
      variables.put(name, index);
      return parameters.types().get(index);
    }
    if (parameters.names().size() < parameters.types().size()) {
      problems.add(
          "#%s needs parameter names; compile with -parameters, or write #p0".formatted(name));
    } else {
      problems.add("there is no parameter #" + name + suggestion(name, "#", parameters.names()));
    }
    return UNKNOWN;
  }

  private Optional<TypeView> bareName(String name, Optional<TypeView> scope) {
    if (projections > 0) {
      return scope.flatMap(owner -> property(owner, name));
    }
    problems.add(
        "%s is neither a #parameter nor 'text'%s"
            .formatted(name, suggestion(name, "#", parameters.names())));
    return UNKNOWN;
  }

  private Optional<TypeView> property(TypeView owner, String name) {
    if (owner.name().equals(Object.class.getName())
        || owner.isA(Map.class)
        || owner.isA(Optional.class)
        || owner.isA(Class.class)) {
      return UNKNOWN;
    }
    List<Member> members = owner.members();
    List<Member> found = members.stream().filter(member -> reads(member, name)).toList();
    if (!found.isEmpty()) {
      // With an override among them, the first may not have the narrowest type.
      List<Optional<TypeView>> types = found.stream().map(member -> member.type().get()).toList();
      boolean agree = types.stream().map(type -> type.map(TypeView::name)).distinct().count() == 1;
      return agree ? types.get(0) : UNKNOWN;
    }
    List<String> names = members.stream().map(ExpressionCheck::propertyName).toList();
    boolean subtypeMayHaveIt =
        owner.isAbstract()
            && !(owner.name().startsWith("java.") && owner.element().isPresent())
            && names.stream().noneMatch(other -> Spelling.isSlip(name, other));
    if (!subtypeMayHaveIt && !name.equals("class")) {
      problems.add(owner.name() + " has no property " + name + suggestion(name, "", names));
    }
    return UNKNOWN;
  }

  private static boolean reads(Member member, String property) {
    String capitalized = StringUtils.capitalize(property);
    List<String> getters =
        List.of("get" + capitalized, "is" + capitalized, "get" + property, "is" + property);
    return member.name().equals(property) || !member.isField() && getters.contains(member.name());
  }

  private static String propertyName(Member member) {
    return member.isField()
        ? member.name()
        : StringUtils.uncapitalizeAsProperty(member.name().replaceFirst("^(get|is)(?=[A-Z])", ""));
  }

  private static String suggestion(String typed, String prefix, List<String> names) {
    return Spelling.nearest(typed, names)
        .map(name -> "; did you mean " + prefix + name + "?")
        .orElse("");
  }
}
