package dev.sidelock.spring.internal.method;

import dev.sidelock.spring.internal.hold.Keys;
import java.util.Map;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.context.expression.BeanFactoryResolver;
import org.springframework.core.MethodParameter;
import org.springframework.core.convert.TypeDescriptor;
import org.springframework.expression.AccessException;
import org.springframework.expression.EvaluationContext;
import org.springframework.expression.EvaluationException;
import org.springframework.expression.PropertyAccessor;
import org.springframework.expression.TypedValue;
import org.springframework.expression.spel.support.StandardEvaluationContext;
import org.springframework.expression.spel.support.StandardTypeConverter;
import org.springframework.expression.spel.support.StandardTypeLocator;

/** One call's arguments, as SpEL variables. */
final class CallContext extends StandardEvaluationContext {
  private final Map<String, Integer> positions;
  private final Object[] arguments;

  CallContext(
      StandardEvaluationContext shared, Map<String, Integer> positions, Object[] arguments) {
    this.positions = positions;
    this.arguments = arguments;
    shared.applyDelegatesTo(this);
  }

  /** The resolvers, with their reflection caches, that all calls share. */
  static StandardEvaluationContext shared(BeanFactory beans, ClassLoader classLoader) {
    StandardEvaluationContext shared = new StandardEvaluationContext();
    shared.setBeanResolver(new BeanFactoryResolver(beans));
    shared.setTypeLocator(new StandardTypeLocator(classLoader));
    shared.setTypeConverter(new KeyText());
    shared.addPropertyAccessor(new MapEntries());
    return shared;
  }

  @Override
  public Object lookupVariable(String name) {
    Integer position = positions.get(name);
    return position == null ? null : arguments[position];
  }

  /**
   * Gives the operands of {@code +} the rules of a whole key. SpEL would write an object's address,
   * a key that excludes nobody.
   */
  private static final class KeyText extends StandardTypeConverter {
    @Override
    public boolean canConvert(TypeDescriptor source, TypeDescriptor target) {
      return isOperand(target) || super.canConvert(source, target);
    }

    @Override
    public Object convertValue(Object value, TypeDescriptor source, TypeDescriptor target) {
      if (!isOperand(target)) {
        return super.convertValue(value, source, target);
      }
      try {
        return Keys.text(value, "a part of it");
      } catch (IllegalArgumentException refused) {
        throw new EvaluationException(refused.getMessage());
      }
    }

    private static boolean isOperand(TypeDescriptor target) {
      return target.getType() == String.class && !(target.getSource() instanceof MethodParameter);
    }
  }

  /** Reads {@code #map.orderId}. Spring's own accessor is in another package on each Boot line. */
  private static final class MapEntries implements PropertyAccessor {
    @Override
    public Class<?>[] getSpecificTargetClasses() {
      return new Class<?>[] {Map.class};
    }

    @Override
    public boolean canRead(EvaluationContext context, Object target, String name) {
      return target instanceof Map<?, ?> map && map.containsKey(name);
    }

    @Override
    public TypedValue read(EvaluationContext context, Object target, String name) {
      return new TypedValue(((Map<?, ?>) target).get(name));
    }

    @Override
    public boolean canWrite(EvaluationContext context, Object target, String name) {
      return false;
    }

    @Override
    public void write(EvaluationContext context, Object target, String name, Object value)
        throws AccessException {
      throw new AccessException("a lock expression cannot change its arguments");
    }
  }
}
