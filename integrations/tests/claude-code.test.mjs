import assert from "node:assert/strict";
import { test } from "node:test";
import { parse as parseToml } from "smol-toml";

import { assertHooksWork, assertKeys, assertServesLsp, assertServesMcp } from "./support/hosts.mjs";
import { readJson, readText } from "./support/project.mjs";

const pluginFile = (file) => readJson(`integrations/claude-code/${file}`);

test("the manifest has the crate's name and version", () => {
  const [manifest, crate] = [pluginFile(".claude-plugin/plugin.json"), parseToml(readText("Cargo.toml")).package];
  assertKeys(manifest, ["name", "version"], ["description", "license", "keywords"]);
  assert.deepEqual([manifest.name, manifest.version], [crate.name, crate.version]);
});

test("the marketplace lists the plugin in its own folder", () => {
  const marketplace = pluginFile(".claude-plugin/marketplace.json");
  assertKeys(marketplace, ["name", "owner", "plugins"]);
  assertKeys(marketplace.owner, ["name"]);
  assert.deepEqual(marketplace.plugins, [{ name: pluginFile(".claude-plugin/plugin.json").name, source: "./" }]);
});

test("the MCP server starts", async () => {
  const server = pluginFile(".mcp.json").mcpServers["cargo-diag"];
  assertKeys(server, ["command", "args"]);
  await assertServesMcp(server);
});

test("the language server starts, in bridge mode", async () => {
  const server = pluginFile(".lsp.json")["cargo-diag"];
  assertKeys(server, ["command", "args", "extensionToLanguage"]);
  assert.deepEqual(server.extensionToLanguage, { ".rs": "rust" });
  assert.ok(server.args.includes("--analyzer"));
  await assertServesLsp(server);
});

test("the hooks report an edit and block one stop", () => {
  assertHooksWork(pluginFile("hooks/hooks.json"));
});
