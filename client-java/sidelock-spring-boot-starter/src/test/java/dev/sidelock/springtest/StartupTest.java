package dev.sidelock.springtest;

import static org.assertj.core.api.Assertions.assertThat;

import dev.sidelock.spring.WithLock;
import java.nio.file.Path;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.context.annotation.Lazy;

@ExtendWith(App.class)
class StartupTest {
  /** A class's body, and what its failure to start must say. */
  private static final String[][] MISTAKES = {
    {"@WithLock private void run() {}", "a private method"},
    {"@WithLock public final void run() {}", "a final method"},
    {"@WithLock public static void run() {}", "a static method"},
    {
      "@WithLock reactor.core.publisher.Mono<String> run() { return null; }",
      "Mono would run unlocked"
    },
    {
      "@WithLock reactor.core.publisher.Flux<String> run() { return null; }",
      "Flux would run unlocked"
    },
    {
      "@WithLock Object run(kotlin.coroutines.Continuation<String> next) { return null; }",
      "suspend function"
    },
    {
      "@WithLock java.util.concurrent.Future<String> run() { return null; }",
      "return a CompletableFuture"
    },
    {
      "@WithLock org.springframework.http.ResponseEntity<java.util.concurrent.Callable<String>> run() { return null; }",
      "Callable would run unlocked"
    },
    {"@WithLock(expire = \"5 bananas\") void run() {}", "not a duration"},
    {"@WithLock(expire = \"0s\") void run() {}", "1 ms or more"},
    {"@WithLock(expire = \"${unset}\") void run() {}", "unset"},
    {"@WithLock(expire = \"@timeots.order()\") void run() {}", "no bean named timeots"},
    {"@WithLock(shared = true, permits = 2) void run() {}", "not both"},
    {"@RepeatLock(failTimes = 0) void run() {}", "failTimes"},
    {"@LockOrder(orderType = \"a\") void run() {}", "needs fieldId or fieldOrderNo"},
    {"@LockOrder(orderType = \" \", fieldId = \"1\") void run() {}", "orderType is empty"},
    {
      "@LockOrder(orderType = \"a\", fieldId = \"1\", store = \"x\") @LockOrder(orderType = \"b\", fieldId = \"1\") void run() {}",
      "must agree"
    },
    {
      "@Retention(RetentionPolicy.RUNTIME) @LockOrder(orderType = \"\", fieldId = \"1\") @interface Ours { Thread.State orderType(); }"
          + " @Ours(orderType = Thread.State.NEW) void run() {}",
      "must implement dev.sidelock.spring.OrderType"
    },
  };

  @Test
  void aMethodThatWouldRunUnlockedOrCannotLockIsRefused(@TempDir Path folder) throws Exception {
    String source =
        IntStream.range(0, MISTAKES.length)
            .mapToObj(i -> "class Wrong" + i + " { " + MISTAKES[i][0] + " }\n")
            .collect(Collectors.joining());
    assertThat(Javac.compile(folder, source, "-proc:none").errors()).isEmpty();

    for (int i = 0; i < MISTAKES.length; i++) {
      assertThat(Javac.startUp(folder, "Wrong" + i))
          .rootCause()
          .hasMessageContainingAll("Wrong" + i + ".run", MISTAKES[i][1]);
    }
  }

  @Lazy
  static class LazyMistake {
    @WithLock(key = "#typo")
    void run() {}
  }

  @Test
  void aLazyBeanIsCheckedAtStartToo() {
    App.small()
        .withUserConfiguration(LazyMistake.class)
        .run(app -> assertThat(app).getFailure().hasMessageContaining("#typo"));
  }

  @Test
  void twoConvertersForOneOrderTypeAreRefused() {
    App.small()
        .withBean("one", LockOrderTest.TransferNumbers.class)
        .withBean("other", LockOrderTest.TransferNumbers.class)
        .run(app -> assertThat(app).getFailure().hasMessageContaining("transfer has two"));
  }
}
