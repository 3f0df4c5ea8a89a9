package com.example.erp;

import dev.sidelock.spring.WithLock;
import java.util.List;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Service;

/** Reads a quantity and then writes it, which is right only under the lock. */
@Service
class Stock {
  record Level(String sku, String warehouse, int quantity) {}

  private final JdbcClient database;

  Stock(JdbcClient database) {
    this.database = database;
  }

  List<Level> levels() {
    return database.sql("select * from stock order by sku, warehouse").query(Level.class).list();
  }

  /** The lock lasts until the caller's transaction has committed. */
  @WithLock(name = "stock", key = "#order.sku + '_' + #order.source")
  void take(Order order) {
    add(order.sku(), order.source(), -order.quantity());
  }

  /** Both keys come together, so transfers in opposite directions cannot deadlock. */
  @WithLock(
      name = "stock",
      keys = {"#order.sku + '_' + #order.source", "#order.sku + '_' + #order.target"})
  void move(Order order) {
    add(order.sku(), order.source(), -order.quantity());
    add(order.sku(), order.target(), order.quantity());
  }

  private void add(String sku, String warehouse, int change) {
    int quantity =
        database
            .sql("select quantity from stock where sku = ? and warehouse = ?")
            .params(sku, warehouse)
            .query(Integer.class)
            .optional()
            .orElseThrow(() -> new RefusedException(warehouse + " does not keep " + sku));
    if (quantity + change < 0) {
      throw new RefusedException(warehouse + " has only " + quantity + " of " + sku);
    }
    database
        .sql("update stock set quantity = ? where sku = ? and warehouse = ?")
        .params(quantity + change, sku, warehouse)
        .update();
  }
}
