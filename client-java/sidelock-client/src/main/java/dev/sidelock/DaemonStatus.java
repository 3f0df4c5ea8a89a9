package dev.sidelock;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.msgpack.value.Value;
import org.msgpack.value.ValueFactory;

/** What the daemon says of itself. */
public final class DaemonStatus {
  private final Fields fields;

  DaemonStatus(Value reply) {
    fields = new Fields(reply);
  }

  public String version() {
    return fields.text("version");
  }

  public String host() {
    return fields.text("host");
  }

  /** {@code "cluster"}, or {@code "host"} if the default store covers this host only. */
  public String scope() {
    return fields.text("scope");
  }

  public Duration lease() {
    return Duration.ofMillis(fields.number("lease_ms"));
  }

  /** Live grants of all clients. */
  public long grants() {
    return fields.number("grants");
  }

  /** Keys that are held or awaited on this host. */
  public long keys() {
    return fields.number("keys");
  }

  /** Waiting requests of all clients. */
  public long waiting() {
    return fields.number("waiting");
  }

  /** The default store comes first. */
  public List<Store> stores() {
    return fields.list("stores").stream().map(Store::new).toList();
  }

  @Override
  public String toString() {
    return fields.toString();
  }

  /** One of the daemon's stores. */
  public static final class Store {
    private final Fields fields;

    private Store(Value store) {
      fields = new Fields(store);
    }

    public String name() {
      return fields.text("name");
    }

    /** Has no password. */
    public String url() {
      return fields.text("url");
    }

    public String scope() {
      return fields.text("scope");
    }

    public boolean isUp() {
      return fields.get("up").asBooleanValue().getBoolean();
    }

    /** Why it is down. */
    public Optional<String> problem() {
      return Optional.of(fields.get("problem")).filter(Value::isStringValue).map(Value::toString);
    }

    public List<String> warnings() {
      return fields.list("warnings").stream().map(Value::toString).toList();
    }
  }

  private record Fields(Map<Value, Value> map) {
    Fields(Value map) {
      this(map.asMapValue().map());
    }

    Value get(String name) {
      return map.getOrDefault(ValueFactory.newString(name), ValueFactory.newNil());
    }

    String text(String name) {
      return get(name).asStringValue().asString();
    }

    long number(String name) {
      return get(name).asIntegerValue().asLong();
    }

    List<Value> list(String name) {
      return get(name).isNilValue() ? List.of() : get(name).asArrayValue().list();
    }

    @Override
    public String toString() {
      return map.toString();
    }
  }
}
