package dev.sidelock.spring.internal.web;

import dev.sidelock.DeadlockException;
import dev.sidelock.LockFailedException;
import dev.sidelock.LockUnavailableException;
import dev.sidelock.spring.RepeatedRequestException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.List;
import java.util.Objects;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.springframework.core.Ordered;
import org.springframework.http.HttpStatus;
import org.springframework.http.MediaType;
import org.springframework.http.ProblemDetail;
import org.springframework.http.converter.HttpMessageConverter;
import org.springframework.http.server.ServletServerHttpResponse;
import org.springframework.web.servlet.HandlerExceptionResolver;
import org.springframework.web.servlet.ModelAndView;

/**
 * Answers for a lock failure that the application left unhandled. As a controller advice it would
 * come before the application's own resolvers and {@code @ResponseStatus} exceptions.
 */
public final class ProblemResolver implements HandlerExceptionResolver, Ordered {
  private static final Log LOG = LogFactory.getLog(ProblemResolver.class);

  /** A chain of causes can be a ring. */
  private static final int MOST_CAUSES = 16;

  private final Supplier<List<HttpMessageConverter<?>>> converters;

  public ProblemResolver(Supplier<List<HttpMessageConverter<?>>> converters) {
    this.converters = converters;
  }

  @Override
  public int getOrder() {
    return LOWEST_PRECEDENCE;
  }

  @Override
  public ModelAndView resolveException(
      HttpServletRequest request, HttpServletResponse response, Object handler, Exception thrown) {
    ProblemDetail problem =
        Stream.<Throwable>iterate(thrown, Objects::nonNull, Throwable::getCause)
            .limit(MOST_CAUSES)
            .map(ProblemResolver::problem)
            .filter(Objects::nonNull)
            .findFirst()
            .orElse(null);
    if (problem == null || response.isCommitted()) {
      return null;
    }
    try {
      write(problem, response);
    } catch (IOException gone) {
      LOG.debug("The client left before it was told of " + thrown, gone);
    }
    return new ModelAndView();
  }

  private static ProblemDetail problem(Throwable failure) {
    if (failure instanceof RepeatedRequestException repeated) {
      var problem = ProblemDetail.forStatusAndDetail(HttpStatus.CONFLICT, repeated.getMessage());
      if (!repeated.errorCode().isEmpty()) {
        problem.setProperty("errorCode", repeated.errorCode());
      }
      return problem;
    }
    if (failure instanceof LockFailedException || failure instanceof DeadlockException) {
      if (failure instanceof DeadlockException) {
        LOG.warn("Answering 409: " + failure.getMessage());
      }
      return ProblemDetail.forStatusAndDetail(
          HttpStatus.CONFLICT, "Another request is working on this. Try again shortly.");
    }
    if (failure instanceof LockUnavailableException) {
      LOG.warn("Answering 503: " + failure.getMessage());
      return ProblemDetail.forStatusAndDetail(
          HttpStatus.SERVICE_UNAVAILABLE, "The lock service is unavailable. Try again later.");
    }
    return null;
  }

  @SuppressWarnings("unchecked")
  private void write(ProblemDetail problem, HttpServletResponse response) throws IOException {
    for (HttpMessageConverter<?> converter : converters.get()) {
      if (converter.canWrite(ProblemDetail.class, MediaType.APPLICATION_PROBLEM_JSON)) {
        response.setStatus(problem.getStatus());
        var body = new ServletServerHttpResponse(response);
        ((HttpMessageConverter<Object>) converter)
            .write(problem, MediaType.APPLICATION_PROBLEM_JSON, body);
        return;
      }
    }
    response.sendError(problem.getStatus(), problem.getDetail());
  }
}
