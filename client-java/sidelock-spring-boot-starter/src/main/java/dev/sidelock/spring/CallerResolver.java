package dev.sidelock.spring;

import jakarta.servlet.http.HttpServletRequest;

/**
 * A bean that names the caller for {@link RepeatLock}. Without one it is the principal, else the
 * {@code userId} parameter, else the remote address.
 */
@FunctionalInterface
public interface CallerResolver {
  /** The caller, which must not be empty. */
  String caller(HttpServletRequest request);
}
