package com.example.erp;

import java.util.List;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Repository;

@Repository
class Orders {
  private final JdbcClient database;

  Orders(JdbcClient database) {
    this.database = database;
  }

  Order create(OrderTypeEnum type, OrderForm form) {
    if (form.sku() == null || form.source() == null || form.quantity() < 1) {
      throw new RefusedException("an order needs a sku, a source and a quantity of 1 or more");
    }
    return database
        .sql(
            "select * from final table (insert into orders (type, sku, quantity, source, target) values (?, ?, ?, ?, ?))")
        .params(type.name(), form.sku(), form.quantity(), form.source(), form.target())
        .query(Order.class)
        .single();
  }

  List<Order> all(OrderTypeEnum type) {
    return database
        .sql("select * from orders where type = ? order by id")
        .param(type.name())
        .query(Order.class)
        .list();
  }

  Order byId(OrderTypeEnum type, long id) {
    return find(type, "select * from orders where type = ? and id = ?", id);
  }

  Order byNumber(OrderTypeEnum type, String orderNo) {
    return find(type, "select * from orders where type = ? and order_no = ?", orderNo);
  }

  /** Checks and then writes, so it is right only under the order's lock. */
  void finish(Order order, String status) {
    if (!order.status().equals("NEW")) {
      throw new RefusedException(order.orderNo() + " is " + order.status() + " already");
    }
    database.sql("update orders set status = ? where id = ?").params(status, order.id()).update();
  }

  private Order find(OrderTypeEnum type, String sql, Object value) {
    return database
        .sql(sql)
        .params(type.name(), value)
        .query(Order.class)
        .optional()
        .orElseThrow(() -> new RefusedException("there is no " + type.getCode() + " " + value));
  }
}
