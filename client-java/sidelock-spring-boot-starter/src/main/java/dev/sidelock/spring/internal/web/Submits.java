package dev.sidelock.spring.internal.web;

import dev.sidelock.LockFailedException;
import dev.sidelock.spring.CallerResolver;
import dev.sidelock.spring.RedisKeyNameLock;
import dev.sidelock.spring.RepeatedRequestException;
import jakarta.servlet.http.HttpServletRequest;
import java.nio.charset.StandardCharsets;
import java.security.Principal;
import java.util.StringJoiner;
import java.util.function.Supplier;
import org.springframework.context.ApplicationContext;
import org.springframework.context.i18n.LocaleContextHolder;
import org.springframework.util.StringUtils;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.context.request.RequestContextHolder;
import org.springframework.web.context.request.ServletRequestAttributes;

/** The keys and the refusals of one method with {@code @RepeatLock}. */
public final class Submits {
  private static final int LONGEST_KEY = 1024;
  private static final String REFUSAL = "This request has been submitted already.";

  private final ApplicationContext context;
  private final String method;
  private final boolean perCaller;
  private final String errorCode;
  private final Supplier<CallerResolver> callers;

  public Submits(ApplicationContext context, String method, boolean perCaller, String errorCode) {
    this.context = context;
    this.method = method;
    this.perCaller = perCaller;
    this.errorCode = errorCode;
    this.callers =
        SingletonSupplier.of(
            () ->
                context
                    .getBeanProvider(CallerResolver.class)
                    .getIfAvailable(() -> Submits::caller));
  }

  public String key(Object[] arguments) {
    if (!(RequestContextHolder.getRequestAttributes() instanceof ServletRequestAttributes http)) {
      throw new IllegalStateException(
          "@RepeatLock on " + method + " was called outside an HTTP request; use @WithLock there");
    }
    StringJoiner key = new StringJoiner("_");
    for (Object argument : arguments) {
      if (argument instanceof RedisKeyNameLock named) {
        key.add(required(named.getRedisKeyName(), named, "getRedisKeyName"));
      }
    }
    if (key.length() == 0) {
      key.add(http.getRequest().getRequestURI()).add(ContentDigest.of(arguments));
    }
    if (perCaller) {
      key.add(required(callers.get().caller(http.getRequest()), callers.get(), "caller"));
    }
    // The caller chooses the URI, and a long one should not fail the request.
    String text = key.toString();
    boolean fits = text.getBytes(StandardCharsets.UTF_8).length <= LONGEST_KEY;
    return fits ? text : ContentDigest.of(text);
  }

  public RepeatedRequestException refusal(LockFailedException busy) {
    String message =
        errorCode.isEmpty()
            ? REFUSAL
            : context.getMessage(errorCode, null, REFUSAL, LocaleContextHolder.getLocale());
    return new RepeatedRequestException(message, errorCode, busy);
  }

  private String required(String text, Object source, String getter) {
    if (!StringUtils.hasText(text)) {
      throw new IllegalArgumentException(
          "@RepeatLock on %s: %s.%s() is empty"
              .formatted(method, source.getClass().getName(), getter));
    }
    return text;
  }

  private static String caller(HttpServletRequest request) {
    Principal principal = request.getUserPrincipal();
    if (principal != null && StringUtils.hasText(principal.getName())) {
      return principal.getName();
    }
    String userId = request.getParameter("userId");
    return StringUtils.hasText(userId) ? userId.strip() : request.getRemoteAddr();
  }
}
