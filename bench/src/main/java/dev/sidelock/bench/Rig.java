package dev.sidelock.bench;

import com.baomidou.lock.LockInfo;
import com.baomidou.lock.LockTemplate;
import com.baomidou.lock.executor.RedisTemplateLockExecutor;
import com.baomidou.lock.spring.boot.autoconfigure.Lock4jProperties;
import dev.sidelock.Grant;
import dev.sidelock.LockRequest;
import dev.sidelock.SidelockClient;
import dev.sidelock.testing.Daemon;
import dev.sidelock.testing.RedisServer;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.redisson.Redisson;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.integration.redis.util.RedisLockRegistry;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;

/** One Redis, near or far, and the contenders on it. Closing it ends all that it started. */
final class Rig implements AutoCloseable {
  static final int HOSTS = 4;

  /** Lock4j keeps a thread for each lock until a third of this has passed, unlocked or not. */
  private static final Duration LOCK4J_LEASE = Duration.ofMillis(1500);

  final RedisServer redis = RedisServer.start();
  final int port;
  private final Deque<Runnable> cleanUps = new ArrayDeque<>(List.of(redis::close));

  Rig(boolean delayed) {
    if (delayed) {
      Helper proxy = Helper.nativePart("delay", redis.port());
      cleanUps.push(proxy::kill);
      port = Integer.parseInt(proxy.readLine());
    } else {
      port = redis.port();
    }
  }

  String url() {
    return "redis://127.0.0.1:" + port;
  }

  Daemon daemon(String... arguments) {
    Daemon daemon = Daemon.start(arguments);
    cleanUps.push(daemon::close);
    return daemon;
  }

  Daemon daemonOnRedis() {
    return daemon("--store", url());
  }

  static Locks sidelock(SidelockClient client) {
    return (keys, work) -> {
      Grant grant = client.acquire(LockRequest.of(keys).waitFor(Duration.ofSeconds(60)));
      work.run();
      grant.release();
    };
  }

  static Config redissonConfig(String url) {
    Config config = new Config();
    config.useSingleServer().setAddress(url);
    return config;
  }

  RedissonClient redisson() {
    RedissonClient client = Redisson.create(redissonConfig(url()));
    cleanUps.push(client::shutdown);
    return client;
  }

  static Locks multiLock(RedissonClient client) {
    return (keys, work) -> {
      RLock lock = client.getMultiLock(keys.stream().map(client::getLock).toArray(RLock[]::new));
      lock.lock();
      work.run();
      lock.unlock();
    };
  }

  Contender lock4j() {
    Runnable endTimers =
        () -> {
          Measure.sleep(LOCK4J_LEASE.dividedBy(3).plusMillis(100));
          System.gc();
          Measure.sleep(Duration.ofMillis(200));
        };
    return new Contender("Lock4j", perHost(this::lock4jHost), endTimers);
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

  Locks annotated(Daemon daemon) {
    AnnotatedApp app = new AnnotatedApp(daemon.socket());
    cleanUps.push(app::close);
    return app;
  }

  private LettuceConnectionFactory lettuce() {
    LettuceConnectionFactory factory = new LettuceConnectionFactory("127.0.0.1", port);
    factory.afterPropertiesSet();
    cleanUps.push(factory::destroy);
    return factory;
  }

  static <T> List<T> perHost(Supplier<T> make) {
    return Stream.generate(make).limit(HOSTS).toList();
  }

  @Override
  public void close() {
    cleanUps.forEach(Runnable::run);
  }
}
