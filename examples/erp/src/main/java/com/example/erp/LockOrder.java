package com.example.erp;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/** The team's own annotation. Moving to sidelock added the first line below. */
@dev.sidelock.spring.LockOrder(orderType = "")
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.METHOD)
public @interface LockOrder {
  OrderTypeEnum orderType();

  String fieldId() default "";

  String fieldOrderNo() default "";

  int waitTime() default 0;
}
