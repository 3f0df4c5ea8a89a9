import assert from "node:assert/strict";
import { test } from "node:test";
import { Hold } from "../dist/hold.js";

test("a holder that woke in time keeps half of its grace", () => {
  for (const [graceMs, woke, verdict] of [
    [400, 1900, 2200],
    [400, 2050, 2200],
    [400, 2150, 3150],
    [4700, 1900, 2900],
  ]) {
    const hold = Object.assign(new Hold({ keys: ["a"] }, 0, true), { deadline: 2000, graceMs });
    assert.equal(hold.sparedUntil(hold.deadline, woke), verdict);
  }
});
