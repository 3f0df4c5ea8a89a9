package com.example.erp;

import dev.sidelock.spring.RepeatLock;
import java.util.List;
import java.util.stream.LongStream;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

@RestController
class ErpController {
  private final Orders orders;
  private final OrderService service;
  private final Stock stock;

  ErpController(Orders orders, OrderService service, Stock stock) {
    this.orders = orders;
    this.service = service;
    this.stock = stock;
  }

  @PostMapping("/outbounds")
  @RepeatLock(window = "${erp.submit-window:10s}", errorCode = "order.submitted-twice")
  Order placeOutbound(@RequestBody OrderForm form) {
    return orders.create(OrderTypeEnum.OUTBOUND, form);
  }

  @PostMapping("/outbounds/{orderNo}/confirm")
  Order confirmOutbound(@PathVariable String orderNo) {
    return service.confirmOutbound(orderNo);
  }

  @PostMapping("/outbounds/{ids}/cancel")
  void cancelOutbound(@PathVariable long[] ids) {
    service.cancelOutbound(LongStream.of(ids).boxed().toList());
  }

  @PostMapping("/transfers")
  @RepeatLock(window = "${erp.submit-window:10s}", errorCode = "order.submitted-twice")
  Order placeTransfer(@RequestBody OrderForm form) {
    if (form.target() == null) {
      throw new RefusedException("a transfer needs a target");
    }
    return orders.create(OrderTypeEnum.TRANSFER, form);
  }

  @PostMapping("/transfers/{orderNo}/confirm")
  void confirmTransfer(@PathVariable String orderNo) {
    service.confirmTransfer(orderNo);
  }

  @GetMapping("/shipments")
  List<Order> shipments() {
    return orders.all(OrderTypeEnum.SHIPMENT);
  }

  @PostMapping("/shipments/{ids}/dispatch")
  void dispatch(@PathVariable long[] ids) {
    service.dispatch(LongStream.of(ids).boxed().toList());
  }

  @GetMapping("/stock")
  List<Stock.Level> stock() {
    return stock.levels();
  }
}
