package com.example.erp;

import dev.sidelock.spring.OrderType;

/** The team's own enum. Moving to sidelock added {@code implements OrderType}. */
public enum OrderTypeEnum implements OrderType {
  TRANSFER("transferOrder"),
  OUTBOUND("outboundOrder"),
  SHIPMENT("shipment");

  private final String code;

  OrderTypeEnum(String code) {
    this.code = code;
  }

  @Override
  public String getCode() {
    return code;
  }
}
