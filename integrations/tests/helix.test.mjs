import assert from "node:assert/strict";
import { test } from "node:test";
import { parse as parseToml } from "smol-toml";

import { assertServesLsp } from "./support/hosts.mjs";
import { readText } from "./support/project.mjs";

const configurationOf = (mode) => parseToml(readText(`integrations/helix/${mode}/languages.toml`));

test("beside rust-analyzer, that one's check is off", async () => {
  const { language, "language-server": servers } = configurationOf("beside");
  assert.deepEqual(language[0]["language-servers"], ["rust-analyzer", "cargo-diag"]);
  assert.equal(servers["rust-analyzer"].config.checkOnSave, false);
  assert.deepEqual(servers["cargo-diag"].args, ["lsp"]);
  await assertServesLsp(servers["cargo-diag"]);
});

test("as a bridge, ours is the only server", async () => {
  const { language, "language-server": servers } = configurationOf("bridge");
  assert.deepEqual(language[0]["language-servers"], ["cargo-diag"]);
  assert.deepEqual(servers["cargo-diag"].args, ["lsp", "--analyzer"]);
  await assertServesLsp(servers["cargo-diag"]);
});
