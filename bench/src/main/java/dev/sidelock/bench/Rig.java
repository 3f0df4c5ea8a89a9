package dev.sidelock.bench;

import com.baomidou.lock.LockInfo;
import com.baomidou.lock.LockTemplate;
import com.baomidou.lock.executor.RedisTemplateLockExecutor;
import com.baomidou.lock.spring.boot.autoconfigure.Lock4jProperties;
import dev.sidelock.LockRequest;
import dev.sidelock.SidelockClient;
import dev.sidelock.testing.Await;
import dev.sidelock.testing.Daemon;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.redisson.Redisson;
import org.redisson.api.RedissonClient;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.integration.redis.util.RedisLockRegistry;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;

/** Redis servers and the contenders on them. Closing it ends all that it started. */
final class Rig implements AutoCloseable {
  /** Lock4j keeps a thread for each lock until a third of this has passed, unlocked or not. */
  private static final Duration LOCK4J_LEASE = Duration.ofMillis(1500);

  private final Servers servers;
  private final int hosts;
  private final Deque<Runnable> cleanUps = new ArrayDeque<>();
  private List<Daemon> daemons;

  Rig(Servers servers, int hosts) {
    this.servers = servers;
    this.hosts = hosts;
    cleanUps.push(servers::close);
  }

  Rig(Distance distance) {
    this(new Servers.One(distance), 1);
  }

  Servers servers() {
    return servers;
  }

  Rig oneServerBeside() {
    Rig other = new Rig(servers.distance());
    cleanUps.push(other::close);
    return other;
  }

  int port() {
    return servers.portOf(servers.first());
  }

  Entrant.Runner runner(Contender contender) {
    return (load, length) -> load.run(contender, length, servers);
  }

  /** One more daemon on these servers, ready to grant. */
  Daemon daemon(String... options) {
    String[] arguments =
        Stream.concat(Stream.of("--store", servers.url()), Stream.of(options))
            .toArray(String[]::new);
    return ready(Daemon.start(arguments));
  }

  private Daemon ready(Daemon daemon) {
    cleanUps.push(daemon::close);
    try (SidelockClient probe = daemon.client()) {
      Await.eventually("the store is up", () -> probe.status().stores().get(0).isUp());
    }
    return daemon;
  }

  /** One for each host, shared by all ways to reach sidelock. */
  List<Daemon> daemons() {
    if (daemons == null) {
      daemons = perHost(this::daemon);
    }
    return daemons;
  }

  Contender sidelock(UnaryOperator<LockRequest> options) {
    return new Contender(
        daemons().stream().map(daemon -> Locks.sidelock(daemon.client(), options)).toList(),
        daemons());
  }

  /** Today's client with another build of the daemon. */
  Contender otherBuild(String binary) {
    List<Daemon> others = perHost(() -> ready(Daemon.startBuild(binary, "--store", servers.url())));
    return new Contender(
        others.stream().map(daemon -> Locks.sidelock(daemon.client())).toList(), others);
  }

  Contender annotated() {
    AnnotatedApp app = new AnnotatedApp(daemons().get(0).socket());
    cleanUps.push(app::close);
    return new Contender(List.of(app), daemons());
  }

  Contender embedded() {
    Daemon daemon = Daemon.start();
    cleanUps.push(daemon::close);
    return new Contender(List.of(Locks.sidelock(daemon.client())), List.of(daemon));
  }

  Contender relay() throws IOException {
    Relay relay = new Relay(port());
    cleanUps.push(relay::close);
    return new Contender(perHost(() -> relay), List.of(relay.process()), () -> {});
  }

  Contender peer(Supplier<Locks> newHost) {
    return new Contender(perHost(newHost), List.of());
  }

  RedissonClient redisson() {
    RedissonClient client = Redisson.create(servers.redissonConfig());
    cleanUps.push(client::shutdown);
    return client;
  }

  Contender lock4j() {
    Runnable endTimers =
        () -> {
          Measure.sleep(LOCK4J_LEASE.dividedBy(3).plusMillis(100));
          System.gc();
          Measure.sleep(Duration.ofMillis(200));
        };
    return new Contender(perHost(this::lock4jHost), List.of(), endTimers);
  }

  private Locks lock4jHost() {
    Lock4jProperties properties = new Lock4jProperties();
    properties.setExpire(LOCK4J_LEASE.toMillis());
    LockTemplate template = new LockTemplate();
    template.setProperties(properties);
    StringRedisTemplate connection = new StringRedisTemplate(lettuce());
    template.setExecutors(List.of(new RedisTemplateLockExecutor(connection, properties)));
    try {
      template.afterPropertiesSet();
    } catch (Exception e) {
      throw new IllegalStateException(e);
    }
    return (keys, work) -> {
      List<LockInfo> locks = keys.stream().map(key -> template.lock(key, -1, 60_000)).toList();
      work.run();
      locks.forEach(template::releaseLock);
    };
  }

  Locks registry() {
    ThreadPoolTaskScheduler renewals = new ThreadPoolTaskScheduler();
    renewals.setRemoveOnCancelPolicy(true);
    renewals.initialize();
    cleanUps.push(renewals::shutdown);
    RedisLockRegistry registry = new RedisLockRegistry(lettuce(), "registry");
    registry.setRenewalTaskScheduler(renewals);
    cleanUps.push(registry::destroy);
    return Locks.oneByOne(registry::obtain);
  }

  private LettuceConnectionFactory lettuce() {
    LettuceConnectionFactory factory = new LettuceConnectionFactory("127.0.0.1", port());
    factory.afterPropertiesSet();
    cleanUps.push(factory::destroy);
    return factory;
  }

  private <T> List<T> perHost(Supplier<T> make) {
    return Stream.generate(make).limit(hosts).toList();
  }

  @Override
  public void close() {
    cleanUps.forEach(Runnable::run);
  }
}
