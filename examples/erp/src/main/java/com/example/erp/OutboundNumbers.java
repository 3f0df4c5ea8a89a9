package com.example.erp;

import dev.sidelock.spring.OrderNumberConverter;
import java.util.List;
import org.springframework.stereotype.Component;

/** Has outbound orders locked by number, also where a method is given ids. */
@Component
class OutboundNumbers implements OrderNumberConverter {
  private final Orders orders;

  OutboundNumbers(Orders orders) {
    this.orders = orders;
  }

  @Override
  public String orderType() {
    return OrderTypeEnum.OUTBOUND.getCode();
  }

  @Override
  public List<String> toOrderNumbers(List<String> ids) {
    return ids.stream()
        .map(id -> orders.byId(OrderTypeEnum.OUTBOUND, Long.parseLong(id)).orderNo())
        .toList();
  }
}
