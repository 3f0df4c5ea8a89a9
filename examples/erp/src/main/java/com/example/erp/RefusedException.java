package com.example.erp;

import org.springframework.http.HttpStatus;
import org.springframework.web.server.ResponseStatusException;

/** A business rule says no. It answers 422, to stand apart from a busy lock's 409. */
class RefusedException extends ResponseStatusException {
  private static final long serialVersionUID = 1;

  RefusedException(String reason) {
    super(HttpStatus.UNPROCESSABLE_ENTITY, reason);
  }
}
