package dev.sidelock.springtest;

import static org.assertj.core.api.Assertions.assertThat;

import dev.sidelock.spring.LockOrder;
import dev.sidelock.spring.OrderType;
import java.lang.annotation.Repeatable;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.springframework.core.annotation.AliasFor;
import org.springframework.stereotype.Component;

@ExtendWith(App.class)
class TeamAnnotationTest {
  enum OrderTypeEnum implements OrderType {
    SHIPMENT("shipment"),
    ALLOCATION("allocationOrder");

    private final String code;

    OrderTypeEnum(String code) {
      this.code = code;
    }

    @Override
    public String getCode() {
      return code;
    }
  }

  @Retention(RetentionPolicy.RUNTIME)
  @Repeatable(OurLocks.class)
  @LockOrder(orderType = "")
  @interface OurLock {
    OrderTypeEnum orderType();

    String fieldId() default "";

    String fieldOrderNo() default "";

    int waitTime() default 0;
  }

  @Retention(RetentionPolicy.RUNTIME)
  @interface OurLocks {
    OurLock[] value();
  }

  @Retention(RetentionPolicy.RUNTIME)
  @OurLock(orderType = OrderTypeEnum.SHIPMENT)
  @interface LockShipment {
    @AliasFor(annotation = OurLock.class, attribute = "fieldId")
    String value();
  }

  @Retention(RetentionPolicy.RUNTIME)
  @LockOrder(orderType = "", fieldId = "#p0")
  @interface LockFirst {
    OrderTypeEnum value();
  }

  @Component
  static class Orders {
    @OurLock(orderType = OrderTypeEnum.SHIPMENT, fieldId = "#ids")
    Set<String> ship(List<Long> ids) {
      return App.held();
    }

    @OurLock(orderType = OrderTypeEnum.SHIPMENT, fieldId = "#id")
    @OurLock(orderType = OrderTypeEnum.ALLOCATION, fieldOrderNo = "#no", waitTime = 3)
    @LockOrder(orderType = "outbound", fieldId = "#id")
    Set<String> allocate(long id, String no) {
      return App.held();
    }

    @LockShipment("#second")
    @LockFirst(OrderTypeEnum.ALLOCATION)
    Set<String> renamed(long first, long second) {
      return App.held();
    }
  }

  private final Orders orders = App.bean(Orders.class);

  @Test
  void anEnumsCodeIsTheOrderType() {
    assertThat(orders.ship(List.of(1L, 2L))).containsExactlyInAnyOrder("shipment:1", "shipment:2");
  }

  @Test
  void itRepeatsAndMixesWithTheOriginal() {
    assertThat(orders.allocate(1, "A-2"))
        .containsExactlyInAnyOrder("shipment:1", "allocationOrder:A-2", "outbound:1");
  }

  @Test
  void attributesMayHaveOtherNamesOrBeFixedInTheDeclaration() {
    assertThat(orders.renamed(1, 2)).containsExactlyInAnyOrder("allocationOrder:1", "shipment:2");
  }
}
