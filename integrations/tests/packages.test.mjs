import assert from "node:assert/strict";
import { test } from "node:test";
import { parse as parseToml } from "smol-toml";

import { readJson, readText } from "./support/project.mjs";

const MANIFESTS = [
  "claude-code/.claude-plugin/plugin.json",
  "claude-code/.codex-plugin/plugin.json",
  "gemini/gemini-extension.json",
  "opencode/package.json",
];

test("each host's package has the crate's version", () => {
  const { version } = parseToml(readText("Cargo.toml")).package;
  for (const manifest of MANIFESTS) assert.equal(readJson(`integrations/${manifest}`).version, version, manifest);
  const server = readJson("packaging/server.json");
  assert.deepEqual([server.version, server.packages[0].version], [version, version]);
});
