package dev.sidelock.spring.internal.hold;

import dev.sidelock.LockRequest;
import dev.sidelock.spring.LockBlock;
import dev.sidelock.spring.OnLockFailure;
import dev.sidelock.spring.SidelockTemplate;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.springframework.util.Assert;

/** The template that the starter provides. */
public final class DefaultTemplate implements SidelockTemplate {
  private final Locker locker;
  private final Keys keys;
  private final Duration acquireTimeout;
  private final Block nothing =
      new Block(new Wanted(Set.of(), List.of(), request -> request, OnLockFailure.THROW_EXCEPTION));

  public DefaultTemplate(Locker locker, Keys keys, Duration acquireTimeout) {
    this.locker = locker;
    this.keys = keys;
    this.acquireTimeout = acquireTimeout;
  }

  @Override
  public LockBlock orderIds(String orderType, Object ids) {
    return nothing.andOrderIds(orderType, ids);
  }

  @Override
  public LockBlock orderNumbers(String orderType, Object numbers) {
    return nothing.andOrderNumbers(orderType, numbers);
  }

  @Override
  public LockBlock named(String name) {
    return nothing.and(name, all -> all.add(name)).waitFor(acquireTimeout);
  }

  @Override
  public LockBlock named(String name, Object key) {
    return nothing
        .and(name, all -> Keys.addNamed(all, name, key, "the key of " + name))
        .waitFor(acquireTimeout);
  }

  private final class Block implements LockBlock {
    private final Wanted wanted;

    Block(Wanted wanted) {
      this.wanted = wanted;
    }

    @Override
    public LockBlock andOrderIds(String orderType, Object ids) {
      return and(orderType, all -> keys.addIds(all, orderType, ids, "the id of " + orderType));
    }

    @Override
    public LockBlock andOrderNumbers(String orderType, Object numbers) {
      return and(
          orderType, all -> Keys.addNumbers(all, orderType, numbers, "the number of " + orderType));
    }

    @Override
    public LockBlock waitFor(Duration wait) {
      return with(request -> request.waitFor(wait));
    }

    @Override
    public LockBlock expire(Duration lease) {
      return with(request -> request.lease(lease));
    }

    @Override
    public LockBlock window(Duration window) {
      return with(request -> request.keep(window));
    }

    @Override
    public LockBlock onLockFailure(OnLockFailure action) {
      return new Block(new Wanted(wanted.keys(), wanted.types(), wanted.options(), action));
    }

    @Override
    public LockBlock fair() {
      return with(LockRequest::fair);
    }

    @Override
    public LockBlock shared() {
      return with(LockRequest::shared);
    }

    @Override
    public LockBlock permits(int permits) {
      return with(request -> request.permits(permits));
    }

    @Override
    public LockBlock store(String name) {
      return with(request -> request.store(name));
    }

    @Override
    @SuppressWarnings("unchecked")
    public <T, E extends Throwable> T call(Work<T, E> work) throws E {
      return (T) locker.call(wanted, Object.class, work);
    }

    private Block and(String type, Consumer<Set<String>> add) {
      Assert.hasText(type, "a lock needs an order type or a name");
      Set<String> all = new LinkedHashSet<>(wanted.keys());
      add.accept(all);
      var types = Stream.concat(wanted.types().stream(), Stream.of(type)).distinct().toList();
      return new Block(new Wanted(all, types, wanted.options(), wanted.onBusy()));
    }

    private Block with(UnaryOperator<LockRequest> option) {
      UnaryOperator<LockRequest> options = request -> option.apply(wanted.options().apply(request));
      return new Block(new Wanted(wanted.keys(), wanted.types(), options, wanted.onBusy()));
    }
  }
}
