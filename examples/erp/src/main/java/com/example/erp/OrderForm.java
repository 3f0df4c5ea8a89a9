package com.example.erp;

/** What a user submits to place an order. */
public record OrderForm(String sku, int quantity, String source, String target) {}
