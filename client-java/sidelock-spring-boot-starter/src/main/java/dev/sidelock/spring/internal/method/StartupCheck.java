package dev.sidelock.spring.internal.method;

import dev.sidelock.SidelockClient;
import java.lang.reflect.Modifier;
import java.util.concurrent.Executor;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;

/** Stops the application's start on a mistake in any bean's lock annotations. */
public final class StartupCheck implements BeanPostProcessor, SmartInitializingSingleton {
  private final ConfigurableListableBeanFactory beans;
  private final LockAdvisor advisor;

  public StartupCheck(ConfigurableListableBeanFactory beans, LockAdvisor advisor) {
    this.beans = beans;
    this.advisor = advisor;
  }

  @Override
  public Object postProcessBeforeInitialization(Object bean, String name) {
    if (advisor.check(bean.getClass()) || bean instanceof Executor) {
      // Closing the client frees its locks, so it must outlive whatever may still be using them.
      for (String client : beans.getBeanNamesForType(SidelockClient.class, false, false)) {
        beans.registerDependentBean(client, name);
      }
    }
    return bean;
  }

  /** Lazy, prototype and scoped beans do not exist yet, but their classes are known. */
  @Override
  public void afterSingletonsInstantiated() {
    for (String name : beans.getBeanDefinitionNames()) {
      Class<?> type = beans.containsSingleton(name) ? null : beans.getType(name, false);
      if (type != null && !Modifier.isAbstract(type.getModifiers())) {
        advisor.check(type);
      }
    }
    advisor.findBeans();
  }
}
