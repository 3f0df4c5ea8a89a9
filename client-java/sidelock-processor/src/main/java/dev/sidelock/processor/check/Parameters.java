package dev.sidelock.processor.check;

import java.util.List;
import java.util.Optional;

/**
 * The parameters of a locked method.
 *
 * @param names empty if the class was compiled without them
 * @param types one for each parameter
 */
public record Parameters(List<String> names, List<Optional<TypeView>> types) {
  /** The position of a variable, which is a parameter's name, {@code p0} or {@code a0}; or -1. */
  public int indexOf(String variable) {
    int named = names.indexOf(variable);
    if (named >= 0 || !variable.matches("[pa]\\d{1,3}")) {
      return named;
    }
    int position = Integer.parseInt(variable.substring(1));
    return position < types.size() ? position : -1;
  }
}
