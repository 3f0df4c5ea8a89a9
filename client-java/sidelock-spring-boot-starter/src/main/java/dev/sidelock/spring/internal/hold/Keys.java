package dev.sidelock.spring.internal.hold;

import dev.sidelock.spring.OrderNumberConverter;
import java.math.BigDecimal;
import java.time.temporal.TemporalAccessor;
import java.util.Collection;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.springframework.util.ObjectUtils;
import org.springframework.util.function.SingletonSupplier;

/** Turns values into keys. In each method {@code source} names the value in an error. */
public final class Keys {
  /** No key may be longer, so a number with more digits is not worth writing out. */
  private static final int MOST_DIGITS = 1024;

  private final Supplier<Map<String, OrderNumberConverter>> converters;

  /** Converters are looked up late, because they tend to depend on beans that lock. */
  public Keys(Supplier<List<OrderNumberConverter>> converters) {
    this.converters = SingletonSupplier.of(() -> byOrderType(converters.get()));
  }

  /** Fails if two converters claim one order type. */
  public void findConverters() {
    converters.get();
  }

  /** Adds the keys of order ids, converted if their order type has a converter. */
  public void addIds(Set<String> keys, String orderType, Object ids, String source) {
    Set<String> values = values(ids, true, source);
    OrderNumberConverter converter = converters.get().get(orderType);
    add(keys, orderType, converter == null ? values : convert(converter, List.copyOf(values)));
  }

  /** Adds the keys of order numbers. */
  public static void addNumbers(Set<String> keys, String orderType, Object numbers, String source) {
    add(keys, orderType, values(numbers, true, source));
  }

  /** Adds the keys of a named lock, in whose values a comma is only text. */
  public static void addNamed(Set<String> keys, String name, Object values, String source) {
    add(keys, name, values(values, false, source));
  }

  private static void add(Set<String> keys, String prefix, Collection<String> values) {
    values.forEach(value -> keys.add(prefix + ':' + value));
  }

  private static List<String> convert(OrderNumberConverter converter, List<String> ids) {
    if (ids.isEmpty()) {
      return ids;
    }
    List<String> answer = converter.toOrderNumbers(ids);
    List<String> numbers =
        answer == null
            ? List.of()
            : answer.stream().filter(no -> no != null && !no.isBlank()).map(String::strip).toList();
    if (numbers.size() != ids.size()) {
      throw new IllegalArgumentException(
          "the converter for %s must give one order number for each of the ids %s, and gave %s"
              .formatted(converter.orderType(), ids, answer));
    }
    return numbers;
  }

  private static Set<String> values(Object value, boolean splitAtCommas, String source) {
    Set<String> values = new LinkedHashSet<>();
    flatten(value, splitAtCommas, source, values);
    return values;
  }

  private static void flatten(Object value, boolean split, String source, Set<String> values) {
    if (value instanceof Collection<?> several) {
      several.forEach(each -> flatten(each, split, source, values));
      return;
    }
    if (ObjectUtils.isArray(value)) {
      for (Object each : ObjectUtils.toObjectArray(value)) {
        flatten(each, split, source, values);
      }
      return;
    }
    String text = text(value, source);
    boolean blank = true;
    for (String piece : split ? text.split(",") : new String[] {text}) {
      if (!piece.isBlank()) {
        values.add(piece.strip());
        blank = false;
      }
    }
    if (blank) {
      throw new IllegalArgumentException(source + " gives a blank value, which cannot be locked");
    }
  }

  /** One value as text, the same for every caller that means that value. */
  public static String text(Object value, String source) {
    if (value == null) {
      throw new IllegalArgumentException(source + " gives null, which cannot be locked");
    }
    if (value instanceof BigDecimal
        || (value instanceof Double || value instanceof Float)
            && Double.isFinite(((Number) value).doubleValue())) {
      BigDecimal number = new BigDecimal(value.toString()).stripTrailingZeros();
      boolean fits = Math.abs((long) number.scale()) <= MOST_DIGITS;
      return fits ? number.toPlainString() : number.toString();
    }
    if (value instanceof Enum<?> constant) {
      return constant.name();
    }
    if (value instanceof Number
        || value instanceof CharSequence
        || value instanceof Character
        || value instanceof Boolean
        || value instanceof UUID
        || value instanceof TemporalAccessor) {
      return value.toString();
    }
    // Its toString() may differ between two objects for one order, which would exclude nobody.
    throw new IllegalArgumentException(
        "%s gives a %s; name one of its properties that is a number or a string"
            .formatted(source, value.getClass().getName()));
  }

  private static Map<String, OrderNumberConverter> byOrderType(List<OrderNumberConverter> all) {
    return all.stream()
        .collect(
            Collectors.toMap(
                OrderNumberConverter::orderType,
                converter -> converter,
                (one, other) -> {
                  throw new IllegalStateException(
                      "the order type " + one.orderType() + " has two OrderNumberConverter beans");
                }));
  }
}
