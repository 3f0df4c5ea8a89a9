package dev.sidelock.springtest;

import static org.assertj.core.api.Assertions.assertThat;

import dev.sidelock.spring.LockOrder;
import java.util.Set;
import org.aopalliance.intercept.MethodInterceptor;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.aop.support.AopUtils;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.autoconfigure.aop.AopAutoConfiguration;

@ExtendWith(App.class)
class ProxyTest {
  interface Handler<T> {
    @LockOrder(orderType = "interface", fieldId = "#command")
    Set<String> onInterface(T command);

    Set<String> onImplementation(T command);

    @LockOrder(orderType = "interface", fieldId = "#command")
    Set<String> onBoth(T command);

    @LockOrder(orderType = "default", fieldId = "#command")
    default Set<String> onDefaultMethod(T command) {
      return App.held();
    }

    Set<String> onSuperclass(T command);

    Set<String> nowhere(T command);
  }

  abstract static class Base<T> implements Handler<T> {
    @Override
    @LockOrder(orderType = "superclass", fieldId = "#command")
    public Set<String> onSuperclass(T command) {
      return App.held();
    }
  }

  public static class Implementation extends Base<Long> {
    @Override
    public Set<String> onInterface(Long renamed) {
      return App.held();
    }

    @Override
    @LockOrder(orderType = "implementation", fieldId = "#id")
    public Set<String> onImplementation(Long id) {
      return App.held();
    }

    @Override
    @LockOrder(orderType = "implementation", fieldId = "#id")
    public Set<String> onBoth(Long id) {
      return App.held();
    }

    @Override
    public Set<String> nowhere(Long id) {
      return App.held();
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  @SuppressWarnings("unchecked")
  void noAnnotationIsIgnoredUnderEitherKindOfProxy(boolean subclass) {
    App.small()
        .withConfiguration(AutoConfigurations.of(AopAutoConfiguration.class))
        .withPropertyValues("spring.aop.proxy-target-class=" + subclass)
        .withBean(Implementation.class)
        .run(
            app -> {
              Handler<Long> handler = app.getBean(Handler.class);

              assertThat(AopUtils.isCglibProxy(handler)).isEqualTo(subclass);
              assertThat(handler.onInterface(1L)).containsExactly("interface:1");
              assertThat(handler.onImplementation(1L)).containsExactly("implementation:1");
              assertThat(handler.onBoth(1L))
                  .containsExactlyInAnyOrder("interface:1", "implementation:1");
              assertThat(handler.onDefaultMethod(1L)).containsExactly("default:1");
              assertThat(handler.onSuperclass(1L)).containsExactly("superclass:1");
              assertThat(handler.nowhere(1L)).isEmpty();
            });
  }

  @Test
  @SuppressWarnings("unchecked")
  void aGeneratedMapperIsLockedByItsInterface() {
    Object mapper =
        new ProxyFactory(
                Handler.class,
                (MethodInterceptor)
                    call -> call.getMethod().getName().startsWith("on") ? App.held() : null)
            .getProxy();

    App.small()
        .withBean(Handler.class, () -> (Handler<Long>) mapper)
        .run(
            app ->
                assertThat(app.getBean(Handler.class).onInterface(1L))
                    .containsExactly("interface:1"));
  }
}
