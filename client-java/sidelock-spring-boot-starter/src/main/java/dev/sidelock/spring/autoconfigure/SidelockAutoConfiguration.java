package dev.sidelock.spring.autoconfigure;

import dev.sidelock.SidelockClient;
import dev.sidelock.spring.OrderNumberConverter;
import dev.sidelock.spring.SidelockTemplate;
import dev.sidelock.spring.internal.hold.CommitGuard;
import dev.sidelock.spring.internal.hold.DefaultTemplate;
import dev.sidelock.spring.internal.hold.Keys;
import dev.sidelock.spring.internal.hold.LockMeters;
import dev.sidelock.spring.internal.hold.Locker;
import dev.sidelock.spring.internal.hold.MicrometerMeters;
import dev.sidelock.spring.internal.method.LockAdvisor;
import dev.sidelock.spring.internal.method.StartupCheck;
import dev.sidelock.spring.internal.web.ProblemResolver;
import io.micrometer.core.instrument.MeterRegistry;
import java.nio.file.Path;
import org.springframework.aop.config.AopConfigUtils;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.beans.factory.support.BeanDefinitionRegistry;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.context.annotation.ImportBeanDefinitionRegistrar;
import org.springframework.context.annotation.Role;
import org.springframework.core.env.Environment;
import org.springframework.core.type.AnnotationMetadata;
import org.springframework.util.StringUtils;
import org.springframework.web.servlet.HandlerExceptionResolver;
import org.springframework.web.servlet.mvc.method.annotation.RequestMappingHandlerAdapter;

/** Makes the lock annotations work, with no configuration. */
@AutoConfiguration
@EnableConfigurationProperties(SidelockProperties.class)
@Import({SidelockAutoConfiguration.Proxies.class, Health.OnBoot3.class, Health.OnBoot4.class})
public class SidelockAutoConfiguration {
  @Bean
  @ConditionalOnMissingBean
  SidelockClient sidelockClient(SidelockProperties properties, Environment environment) {
    String application = environment.getProperty("spring.application.name", "spring");
    SidelockClient.Builder client =
        SidelockClient.builder()
            .name(
                StringUtils.hasText(properties.clientName())
                    ? properties.clientName()
                    : application)
            .requireClusterScope(properties.requireClusterScope());
    if (StringUtils.hasText(properties.socket())) {
      client.socket(Path.of(properties.socket().strip()));
    }
    return client.build();
  }

  @Bean
  @ConditionalOnMissingBean
  SidelockTemplate sidelockTemplate(Locker locker, Keys keys, SidelockProperties properties) {
    return new DefaultTemplate(locker, keys, properties.acquireTimeout());
  }

  @Bean
  Keys sidelockKeys(ObjectProvider<OrderNumberConverter> converters) {
    return new Keys(() -> converters.stream().toList());
  }

  @Bean
  Locker sidelockLocker(
      SidelockClient client,
      ObjectProvider<LockMeters.Source> meters,
      SidelockProperties properties) {
    return new Locker(
        client,
        () -> meters.getIfAvailable(() -> types -> LockMeters.NONE),
        properties.interruptOnLoss());
  }

  @Bean
  @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
  static LockAdvisor sidelockAdvisor(ApplicationContext context) {
    return new LockAdvisor(
        context, () -> context.getBean(SidelockProperties.class).acquireTimeout());
  }

  @Bean
  static StartupCheck sidelockStartupCheck(
      ConfigurableListableBeanFactory beans, LockAdvisor advisor) {
    return new StartupCheck(beans, advisor);
  }

  /** Boot leaves proxies off under some {@code spring.aop} settings, and locks must not be. */
  static class Proxies implements ImportBeanDefinitionRegistrar {
    @Override
    public void registerBeanDefinitions(AnnotationMetadata source, BeanDefinitionRegistry beans) {
      AopConfigUtils.registerAutoProxyCreatorIfNecessary(beans);
    }
  }

  @Configuration(proxyBeanMethods = false)
  @ConditionalOnClass(name = "org.springframework.transaction.TransactionExecutionListener")
  static class Transactions {
    @Bean
    static CommitGuard sidelockCommitGuard() {
      return new CommitGuard();
    }
  }

  @Configuration(proxyBeanMethods = false)
  @ConditionalOnClass(MeterRegistry.class)
  static class Meters {
    @Bean
    LockMeters.Source sidelockMeters(ObjectProvider<MeterRegistry> registries) {
      MeterRegistry registry = registries.getIfUnique();
      return registry == null ? types -> LockMeters.NONE : new MicrometerMeters(registry);
    }
  }

  @Configuration(proxyBeanMethods = false)
  @ConditionalOnClass(HandlerExceptionResolver.class)
  @ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
  static class Mvc {
    @Bean
    @ConditionalOnMissingBean(name = "sidelockExceptionResolver")
    HandlerExceptionResolver sidelockExceptionResolver(
        ObjectProvider<RequestMappingHandlerAdapter> adapters) {
      return new ProblemResolver(
          () -> adapters.stream().flatMap(mvc -> mvc.getMessageConverters().stream()).toList());
    }
  }
}
