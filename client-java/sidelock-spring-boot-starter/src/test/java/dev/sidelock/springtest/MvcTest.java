package dev.sidelock.springtest;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.sidelock.LockFailedException;
import dev.sidelock.spring.LockOrder;
import dev.sidelock.spring.RepeatLock;
import dev.sidelock.spring.SidelockTemplate;
import dev.sidelock.spring.WithLock;
import jakarta.servlet.http.HttpServletRequest;
import java.io.IOException;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.http.HttpStatus;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.bind.annotation.RestControllerAdvice;
import org.springframework.web.multipart.MultipartFile;
import org.springframework.web.server.ResponseStatusException;

@ExtendWith(App.class)
class MvcTest {
  @RestController
  static class Orders {
    private final SidelockTemplate locks;

    Orders(SidelockTemplate locks) {
      this.locks = locks;
    }

    @PostMapping("/confirm/{id}")
    @LockOrder(orderType = "secret", fieldId = "#id")
    String confirm(@PathVariable long id) {
      return "confirmed";
    }

    @PostMapping("/later")
    CompletableFuture<String> later() {
      return App.inBackground(() -> locks.named("secret:1").call(() -> "confirmed"));
    }

    @PostMapping("/submit")
    @RepeatLock(window = "5m", errorCode = "order.twice")
    String submit(@RequestBody Map<String, Object> order, HttpServletRequest request) {
      App.endWindowAfterTest();
      return "submitted";
    }

    @PostMapping("/import")
    @RepeatLock(window = "5m")
    String upload(@RequestParam MultipartFile file) throws IOException {
      App.endWindowAfterTest();
      return new String(file.getBytes(), StandardCharsets.UTF_8);
    }

    @PostMapping("/no-daemon")
    void noDaemon() {
      App.small()
          .withPropertyValues("sidelock.socket=" + App.daemon.folder().resolve("secret.sock"))
          .run(app -> app.getBean(SidelockTemplate.class).orderIds("shipment", 1).run(() -> {}));
    }

    @PostMapping("/wrapped")
    void wrapped() {
      Throwable busy = catchThrowable(() -> locks.named("secret:1").run(() -> {}));
      throw new ResponseStatusException(HttpStatus.TOO_MANY_REQUESTS, "slow down", busy);
    }
  }

  @RestController
  static class Advised {
    @PostMapping("/advised")
    @WithLock(name = "secret:1")
    void advised() {}
  }

  @RestControllerAdvice(assignableTypes = Advised.class)
  static class Advice {
    @ExceptionHandler
    ResponseEntity<String> busy(LockFailedException busy) {
      return ResponseEntity.status(HttpStatus.LOCKED).body(busy.busyKey());
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"/confirm/1", "/later"})
  void aBusyLockAnswers409WithNoHolderDetails(String path) {
    App.whileTaken("secret:1", () -> assertProblem(App.post(path, ""), 409));

    assertThat(App.post(path, "").body()).isEqualTo("confirmed");
  }

  @Test
  void anUnreachableDaemonAnswers503() {
    assertProblem(App.post("/no-daemon", ""), 503);
  }

  @Test
  void aDoubleSubmitAnswers409WithItsCodeAndText() {
    assertThat(App.post("/submit", "{\"a\":1,\"b\":2}").statusCode()).isEqualTo(200);

    HttpResponse<String> again = App.post("/submit", "{\"b\":2, \"a\":1}");

    assertProblem(again, 409);
    assertThat(again.body())
        .contains("\"errorCode\":\"order.twice\"", "You have placed this order already.")
        .doesNotContain("properties");
    assertThat(App.post("/submit?userId=2", "{\"a\":1,\"b\":2}").statusCode()).isEqualTo(200);
  }

  @Test
  void anUploadIsComparedByContentAndStaysReadable() {
    assertThat(upload("first", "one").body()).isEqualTo("one");
    assertProblem(upload("second", "one"), 409);
    assertThat(upload("third", "two").body()).isEqualTo("two");
  }

  @Test
  void theApplicationsOwnHandlingComesFirst() {
    App.whileTaken(
        "secret:1",
        () -> {
          assertThat(App.post("/advised", "").statusCode()).isEqualTo(423);
          assertThat(App.post("/wrapped", "").statusCode()).isEqualTo(429);
        });
  }

  private static HttpResponse<String> upload(String boundary, String content) {
    String body =
        "--%1$s\r\nContent-Disposition: form-data; name=\"file\"; filename=\"a.csv\"\r\n\r\n%2$s\r\n--%1$s--\r\n";
    return App.send(
        App.request("/import")
            .header("Content-Type", "multipart/form-data; boundary=" + boundary)
            .POST(HttpRequest.BodyPublishers.ofString(body.formatted(boundary, content))));
  }

  private static void assertProblem(HttpResponse<String> response, int status) {
    assertThat(response.statusCode()).isEqualTo(status);
    assertThat(response.headers().firstValue("Content-Type")).hasValue("application/problem+json");
    assertThat(response.body())
        .contains("\"status\":" + status)
        .doesNotContain("secret", "rival", "pid", "shop");
  }
}
