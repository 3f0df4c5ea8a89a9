package com.example.erp;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;

@SpringBootApplication
public class ErpApplication {
  public static void main(String[] arguments) {
    SpringApplication.run(ErpApplication.class, arguments);
  }
}
