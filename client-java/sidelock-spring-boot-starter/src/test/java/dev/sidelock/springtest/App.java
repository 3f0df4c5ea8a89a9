package dev.sidelock.springtest;

import static dev.sidelock.testing.Await.eventually;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.sidelock.Grant;
import dev.sidelock.LockLostException;
import dev.sidelock.LockRequest;
import dev.sidelock.SidelockClient;
import dev.sidelock.spring.CurrentLocks;
import dev.sidelock.spring.LockBlock;
import dev.sidelock.spring.autoconfigure.SidelockAutoConfiguration;
import dev.sidelock.testing.Await;
import dev.sidelock.testing.Child;
import dev.sidelock.testing.Daemon;
import dev.sidelock.testing.RedisServer;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeAllCallback;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.ComponentScan;
import org.springframework.scheduling.annotation.EnableAsync;

/**
 * The one Boot application that the tests share, with every {@code @Component} of this package. It
 * and its rival, who stands for another host, each have a daemon on one Redis.
 */
final class App implements BeforeAllCallback, AfterEachCallback {
  static RedisServer redis;
  static Daemon daemon;
  static SidelockClient rival;
  private static ConfigurableApplicationContext context;
  private static HttpClient http;
  private static final Set<String> WINDOWS = ConcurrentHashMap.newKeySet();

  @EnableAutoConfiguration
  @ComponentScan
  @EnableAsync
  static class Boot {}

  @Override
  public void beforeAll(ExtensionContext test) {
    test.getRoot()
        .getStore(ExtensionContext.Namespace.GLOBAL)
        .getOrComputeIfAbsent(App.class, key -> start());
  }

  @Override
  public void afterEach(ExtensionContext test) {
    WINDOWS.forEach(key -> daemon.cli("release", "--force", key));
    WINDOWS.clear();
    eventually(
        "the test has left no grant", () -> bean(SidelockClient.class).status().grants() == 0);
  }

  private static ExtensionContext.Store.CloseableResource start() {
    redis = RedisServer.start();
    daemon = Daemon.on(redis, "6s");
    Daemon other = Daemon.on(redis, "30s");
    rival = other.client("rival");
    http = HttpClient.newHttpClient();
    context =
        new SpringApplicationBuilder(Boot.class)
            .properties(
                "sidelock.socket=" + daemon.socket(),
                "sidelock.acquire-timeout=0s",
                "spring.application.name=shop",
                "spring.main.banner-mode=off",
                "server.address=127.0.0.1",
                "server.port=0",
                "management.endpoint.health.show-details=always",
                "shop.lease=150ms")
            .run();
    return () -> {
      context.close();
      Stream.of(daemon, other, redis).forEach(Child::close);
    };
  }

  static <T> T bean(Class<T> type) {
    return context.getBean(type);
  }

  /** A small application of its own, on the same daemon. */
  static ApplicationContextRunner small() {
    return new ApplicationContextRunner()
        .withConfiguration(AutoConfigurations.of(SidelockAutoConfiguration.class))
        .withPropertyValues("sidelock.socket=" + daemon.socket());
  }

  /** Whether the other host can take the key now. */
  static boolean isFree(String key) {
    return isFree(LockRequest.of(key));
  }

  static boolean isFree(LockRequest request) {
    try {
      Optional<Grant> grant = rival.tryAcquire(request.noOwner());
      grant.ifPresent(Grant::release);
      return grant.isPresent();
    } catch (InterruptedException e) {
      throw new AssertionError(e);
    }
  }

  /** Runs {@code test} while the other host holds the key. */
  static <E extends Throwable> void whileTaken(String key, LockBlock.Action<E> test) throws E {
    Grant grant = take(key);
    try {
      test.run();
    } finally {
      grant.release();
    }
  }

  static Grant take(String key) {
    return rival.acquireAsync(LockRequest.of(key).waitFor(Await.PATIENCE)).join();
  }

  static Set<String> held() {
    return CurrentLocks.tokens().keySet();
  }

  /** The keys held now have a window that would outlast the test. */
  static void endWindowAfterTest() {
    WINDOWS.addAll(held());
  }

  static void awaitLoss(String key) {
    eventually(
        "the lock is lost",
        () -> catchThrowable(() -> CurrentLocks.assertHeld(key)) instanceof LockLostException);
  }

  static void awaitWaiters(int count) {
    eventually(count + " wait", () -> bean(SidelockClient.class).status().waiting() == count);
  }

  static <T> CompletableFuture<T> inBackground(Supplier<T> work) {
    return CompletableFuture.supplyAsync(work, task -> new Thread(task).start());
  }

  static HttpResponse<String> post(String path, String json) {
    return send(
        request(path)
            .header("Content-Type", "application/json")
            .POST(HttpRequest.BodyPublishers.ofString(json)));
  }

  static HttpRequest.Builder request(String path) {
    String port = context.getEnvironment().getProperty("local.server.port");
    return HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + port + path));
  }

  static HttpResponse<String> send(HttpRequest.Builder request) {
    return http.sendAsync(request.build(), HttpResponse.BodyHandlers.ofString()).join();
  }
}
