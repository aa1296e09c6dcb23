// Every snippet in docs/agents.md, by the heading above it.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import { test } from "node:test";
import { parse as parseToml } from "smol-toml";

import { assertHooksWork, assertKeys, assertServesMcp } from "./support/hosts.mjs";
import { brokenProject, FIXED, readJson, readText } from "./support/project.mjs";

function mcpConfiguration(parse, key, extraKeys = []) {
  return async (snippet) => {
    const configuration = parse(snippet);
    assertKeys(configuration, [key]);
    const server = configuration[key]["cargo-diag"];
    assertKeys(server, ["command", "args", ...extraKeys]);
    assert.equal(server.type ?? "stdio", "stdio");
    await assertServesMcp(server);
  };
}

function pluginInstallation(snippet) {
  const [, dir, id] = /^claude plugin marketplace add (\S+)\nclaude plugin install (\S+)\n$/.exec(snippet);
  const marketplace = readJson(`${dir}/.claude-plugin/marketplace.json`);
  assert.equal(id, `${marketplace.plugins[0].name}@${marketplace.name}`);
}

async function claudeMcpAdd(snippet) {
  const [command, ...args] = /^claude mcp add --scope project cargo-diag -- (.+)\n$/.exec(snippet)[1].split(" ");
  await assertServesMcp({ command, args });
}

function shellInstructions(snippet) {
  const { dir, main, env } = brokenProject();
  const run = (command) => spawnSync(command, { shell: true, cwd: dir, env, encoding: "utf8" });
  const commit = run("git init -q && git add . && git -c user.name=test -c user.email=test@test.invalid commit -qm start");
  assert.equal(commit.status, 0, commit.stderr);
  const outcomes = [...snippet.matchAll(/`(cargo diag[^`]*)`/g)].map(([, command]) => run(command));
  assert.deepEqual(outcomes.map(({ status }) => status), [1, 1, 1, 0, 0]);
  for (const { stdout } of outcomes.filter(({ status }) => status === 1)) {
    assert.match(stdout, /^E0384 |"code":"E0384"/m);
  }
  assert.equal(fs.readFileSync(main, "utf8"), FIXED);
}

const CHECKS = {
  "Claude Code": [pluginInstallation, claudeMcpAdd],
  Codex: [mcpConfiguration(parseToml, "mcp_servers", ["env_vars", "tool_timeout_sec"])],
  Cursor: [mcpConfiguration(JSON.parse, "mcpServers")],
  "VS Code": [mcpConfiguration(JSON.parse, "servers", ["type"])],
  "Gemini CLI": [mcpConfiguration(JSON.parse, "mcpServers")],
  "An agent with only a shell": [shellInstructions],
  "The hook": [(snippet) => assertHooksWork(JSON.parse(snippet))],
};

const sections = readText("docs/agents.md")
  .split(/^## /m)
  .map((section) => ({
    heading: section.split("\n")[0],
    snippets: [...section.matchAll(/^```\w*\n(.*?)^```/gms)].map(([, snippet]) => snippet),
  }))
  .filter(({ snippets }) => snippets.length > 0);

test("each snippet has a check, and each check a snippet", () => {
  assert.deepEqual(
    sections.map(({ heading, snippets }) => [heading, snippets.length]),
    Object.entries(CHECKS).map(([heading, checks]) => [heading, checks.length]),
  );
});

for (const { heading, snippets } of sections) {
  snippets.forEach((snippet, index) => test(`${heading}, snippet ${index + 1}`, () => CHECKS[heading][index](snippet)));
}
