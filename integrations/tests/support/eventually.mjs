// Waiting for an editor.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

export const TIMEOUT_MS = 50_000;

/** Polls until the condition holds. @param {string} what @param {() => unknown} condition */
export async function eventually(what, condition) {
  for (const deadline = Date.now() + TIMEOUT_MS; !(await condition()); await sleep(200)) {
    assert.ok(Date.now() < deadline, `timed out: ${what}`);
  }
}
