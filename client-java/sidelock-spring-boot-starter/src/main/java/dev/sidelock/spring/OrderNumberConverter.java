package dev.sidelock.spring;

import java.util.List;

/** A bean that makes a call by id and a call by order number take the same key. */
public interface OrderNumberConverter {
  /** The order type whose ids this converts. */
  String orderType();

  /**
   * One order number for each id. A missing, null or blank one fails the call.
   *
   * @param ids distinct, and never empty
   */
  List<String> toOrderNumbers(List<String> ids);
}
