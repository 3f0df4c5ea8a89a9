package com.example.erp;

import static com.example.erp.OrderTypeEnum.OUTBOUND;
import static com.example.erp.OrderTypeEnum.SHIPMENT;
import static com.example.erp.OrderTypeEnum.TRANSFER;

import java.util.List;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

@Service
@Transactional
class OrderService {
  private final Orders orders;
  private final Stock stock;

  OrderService(Orders orders, Stock stock) {
    this.orders = orders;
    this.stock = stock;
  }

  @LockOrder(orderType = TRANSFER, fieldOrderNo = "#orderNo")
  public void confirmTransfer(String orderNo) {
    Order transfer = orders.byNumber(TRANSFER, orderNo);
    orders.finish(transfer, "CONFIRMED");
    stock.move(transfer);
  }

  /** Returns the shipment. */
  @LockOrder(orderType = OUTBOUND, fieldOrderNo = "#orderNo")
  public Order confirmOutbound(String orderNo) {
    Order outbound = orders.byNumber(OUTBOUND, orderNo);
    orders.finish(outbound, "CONFIRMED");
    stock.take(outbound);
    return orders.create(
        SHIPMENT, new OrderForm(outbound.sku(), outbound.quantity(), outbound.source(), null));
  }

  /** {@link OutboundNumbers} makes this exclude a confirmation, which goes by number. */
  @LockOrder(orderType = OUTBOUND, fieldId = "#ids")
  public void cancelOutbound(List<Long> ids) {
    ids.forEach(id -> orders.finish(orders.byId(OUTBOUND, id), "CANCELLED"));
  }

  @LockOrder(orderType = SHIPMENT, fieldId = "#ids", waitTime = 5)
  public void dispatch(List<Long> ids) {
    ids.forEach(id -> orders.finish(orders.byId(SHIPMENT, id), "DISPATCHED"));
  }
}
