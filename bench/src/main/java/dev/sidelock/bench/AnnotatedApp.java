package dev.sidelock.bench;

import dev.sidelock.spring.LockOrder;
import dev.sidelock.spring.autoconfigure.SidelockAutoConfiguration;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.core.env.MapPropertySource;

/** A Spring context with the starter, its meters and one annotated method. */
final class AnnotatedApp implements Locks, AutoCloseable {
  private final AnnotationConfigApplicationContext context =
      new AnnotationConfigApplicationContext();
  private final Shipments shipments;

  static class Shipments {
    @LockOrder(orderType = "shipment", fieldId = "#id", waitTime = 60)
    public void confirm(String id, Runnable work) {
      work.run();
    }
  }

  AnnotatedApp(Path socket) {
    Map<String, Object> properties = Map.of("sidelock.socket", socket.toString());
    context
        .getEnvironment()
        .getPropertySources()
        .addFirst(new MapPropertySource("bench", properties));
    context.registerBean(SimpleMeterRegistry.class, () -> new SimpleMeterRegistry());
    context.register(SidelockAutoConfiguration.class, Shipments.class);
    context.refresh();
    shipments = context.getBean(Shipments.class);
  }

  @Override
  public void run(List<String> keys, Runnable work) {
    shipments.confirm(keys.get(0), work);
  }

  @Override
  public void close() {
    context.close();
  }
}
