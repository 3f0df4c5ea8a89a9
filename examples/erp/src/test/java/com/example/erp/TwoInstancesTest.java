package com.example.erp;

import static dev.sidelock.testing.Await.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.sidelock.testing.Child;
import dev.sidelock.testing.Daemon;
import dev.sidelock.testing.RedisServer;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntFunction;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.h2.tools.Server;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DriverManagerDataSource;

/** Two JVMs of the example, each with its own daemon, on one Redis and one database. */
class TwoInstancesTest {
  private static final HttpClient HTTP = HttpClient.newHttpClient();
  private static final List<Child> CHILDREN = new ArrayList<>();
  private static final List<String> ADDRESSES = new ArrayList<>();
  private static Server h2;
  private static JdbcTemplate database;

  @BeforeAll
  static void start() throws SQLException {
    System.setProperty("h2.bindAddress", "127.0.0.1");
    database =
        new JdbcTemplate(
            new DriverManagerDataSource("jdbc:h2:mem:erp;DB_CLOSE_DELAY=-1", "sa", ""));
    database.execute("runscript from 'classpath:schema.sql'");
    h2 = Server.createTcpServer("-tcpPort", "0").start();
    RedisServer redis = RedisServer.start();
    CHILDREN.add(redis);
    List<Child> instances = List.of(instance(redis), instance(redis));
    instances.forEach(instance -> ADDRESSES.add(address(instance)));
  }

  @AfterAll
  static void stop() {
    CHILDREN.forEach(Child::close);
    h2.stop();
  }

  @BeforeEach
  void restock() {
    database.execute("delete from orders; update stock set quantity = 100");
  }

  @Test
  void aHundredConfirmationsOfOneOrderGiveOneSuccess() {
    Order order = place("/outbounds", form(7, "north", null));

    List<Integer> statuses = atOnce(100, i -> "/outbounds/" + order.orderNo() + "/confirm", "");

    assertThat(statuses).containsOnlyOnce(200).isSubsetOf(200, 409, 422);
    assertThat(stock("north")).isEqualTo(93);
    long shipment =
        database.queryForObject("select id from orders where type = 'SHIPMENT'", Long.class);
    assertThat(atOnce(20, i -> "/shipments/" + shipment + "/dispatch", ""))
        .containsOnlyOnce(200)
        .isSubsetOf(200, 409, 422);
  }

  @Test
  void aHundredIdenticalSubmitsGiveOneSuccessWhileAnotherUsersGoesThrough() {
    List<Integer> statuses =
        atOnce(101, i -> "/outbounds?userId=" + (i == 0 ? "bob" : "alice"), form(1, "north", null));

    assertThat(statuses.get(0)).isEqualTo(200);
    assertThat(statuses.subList(1, 101)).containsOnlyOnce(200).containsOnly(200, 409);
    assertThat(sum("true")).isEqualTo(2);
  }

  @Test
  void aCancellationByIdAndAConfirmationByNumberNeverBothSucceed() {
    Order order = place("/outbounds", form(1, "north", null));

    List<Integer> statuses =
        atOnce(
            40,
            i ->
                "/outbounds/" + (i % 4 < 2 ? order.id() + "/cancel" : order.orderNo() + "/confirm"),
            "");

    assertThat(statuses).containsOnlyOnce(200).isSubsetOf(200, 409, 422);
  }

  @Test
  void stockNeverGoesWrong() {
    List<String> confirmations = new ArrayList<>();
    for (int i = 0; i < 30; i++) {
      String source = i % 2 == 0 ? "north" : "south";
      String target = i % 2 == 0 ? "south" : "north";
      confirmations.add("/outbounds/" + place("/outbounds", form(9, source, null)).orderNo());
      confirmations.add("/transfers/" + place("/transfers", form(1 + i, source, target)).orderNo());
    }

    List<Integer> statuses = atOnce(120, i -> confirmations.get(i / 2) + "/confirm", "");

    assertThat(statuses).contains(200, 422).isSubsetOf(200, 409, 422);
    for (String warehouse : List.of("north", "south")) {
      int left = sum("status = 'CONFIRMED' and source = '" + warehouse + "'");
      int arrived = sum("status = 'CONFIRMED' and target = '" + warehouse + "'");
      assertThat(stock(warehouse)).isNotNegative().isEqualTo(100 - left + arrived);
    }
    assertThat(stock("north") + stock("south") + sum("type = 'SHIPMENT'")).isEqualTo(200);
  }

  private static Child instance(RedisServer redis) {
    Daemon daemon = Daemon.on(redis, "30s");
    Child instance =
        Child.java(
            daemon,
            ErpApplication.class,
            "--server.port=0",
            "--erp.submit-window=5m",
            "--spring.datasource.username=sa",
            "--spring.datasource.url=jdbc:h2:tcp://127.0.0.1:" + h2.getPort() + "/mem:erp");
    CHILDREN.addAll(List.of(instance, daemon));
    return instance;
  }

  private static String address(Child instance) {
    Matcher started = Pattern.compile("Tomcat started on port (\\d+) ").matcher("");
    eventually(
        "the instance has started",
        () -> {
          assertThat(instance.process().isAlive()).as(instance::log).isTrue();
          return started.reset(instance.log()).find();
        });
    return "http://127.0.0.1:" + started.group(1);
  }

  private static String form(int quantity, String source, String target) {
    return new ObjectMapper()
        .valueToTree(new OrderForm("tea", quantity, source, target))
        .toString();
  }

  private static Order place(String path, String form) {
    try {
      return new ObjectMapper()
          .readValue(
              post(0, path + "?userId=" + UUID.randomUUID(), form).join().body(), Order.class);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** The statuses of requests that go to the two instances in turn. */
  private static List<Integer> atOnce(int count, IntFunction<String> path, String body) {
    var responses =
        IntStream.range(0, count).mapToObj(i -> post(i % 2, path.apply(i), body)).toList();
    return responses.stream().map(response -> response.join().statusCode()).toList();
  }

  private static CompletableFuture<HttpResponse<String>> post(
      int instance, String path, String body) {
    HttpRequest request =
        HttpRequest.newBuilder(URI.create(ADDRESSES.get(instance) + path))
            .header("Content-Type", "application/json")
            .POST(HttpRequest.BodyPublishers.ofString(body))
            .build();
    return HTTP.sendAsync(request, HttpResponse.BodyHandlers.ofString());
  }

  private static int stock(String warehouse) {
    return database.queryForObject(
        "select quantity from stock where warehouse = ?", Integer.class, warehouse);
  }

  private static int sum(String condition) {
    return database.queryForObject(
        "select coalesce(sum(quantity), 0) from orders where " + condition, Integer.class);
  }
}
