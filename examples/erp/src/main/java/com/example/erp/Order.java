package com.example.erp;

/** Goods that leave the warehouse {@code source}; only a transfer has a {@code target}. */
public record Order(
    long id,
    String orderNo,
    String status,
    String sku,
    int quantity,
    String source,
    String target) {}
