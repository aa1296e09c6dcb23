// The snippets in docs/agents.md for which scripts/test-hosts has no real host, by the heading above them.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import { test } from "node:test";

import { assertKeys, assertServesMcp } from "./support/hosts.mjs";
import { brokenProject, FIXED, readText } from "./support/project.mjs";

function mcpConfiguration(key, extraKeys = []) {
  return async (snippet) => {
    const configuration = JSON.parse(snippet);
    assertKeys(configuration, [key]);
    const server = configuration[key]["cargo-diag"];
    assertKeys(server, ["command", "args", ...extraKeys]);
    assert.equal(server.type ?? "stdio", "stdio");
    await assertServesMcp(server);
  };
}

function cursorHooks(snippet) {
  const { hooks } = JSON.parse(snippet);
  const project = brokenProject();
  const broken = fs.readFileSync(project.main);
  const fire = (name, details) => {
    const input = JSON.stringify({ hook_event_name: name, conversation_id: "test", workspace_roots: [project.dir], ...details });
    return spawnSync(hooks[name][0].command, { shell: true, cwd: project.scratch, input, env: project.env, encoding: "utf8" }).stdout;
  };
  fs.writeFileSync(project.main, FIXED);
  assert.equal(fire("sessionStart", {}), "");
  fs.writeFileSync(project.main, broken);
  assert.match(JSON.parse(fire("postToolUse", { tool_name: "Shell", tool_input: { command: "…" } })).additional_context, /E0384/);
  assert.match(JSON.parse(fire("stop", { status: "completed", loop_count: 0 })).followup_message, /does not compile/);
  assert.equal(fire("stop", { status: "completed", loop_count: 1 }), "");
}

// It has all that the examples for refactoring name, and a macro call on line 12.
const LIBRARY = `pub struct Span;
impl Span {
    pub fn new() {}
}
pub fn f(_: u8, _: u8) {}
pub fn calls() {
    Span::new();
    f(1, 2);
}

pub fn list() -> Vec<u8> {
    vec![1]
}
`;

function shellInstructions(snippet) {
  const { dir, main, env } = brokenProject();
  const run = (command) => spawnSync(command, { shell: true, cwd: dir, env, encoding: "utf8" });
  const commit = run("git init -q && git add . && git -c user.name=test -c user.email=test@test.invalid commit -qm start");
  assert.equal(commit.status, 0, commit.stderr);
  const commands = [...snippet.matchAll(/`(cargo diag[^`]*)`/g)].map(([, command]) => command);
  const firstRefactoring = commands.findIndex((command) => command.startsWith("cargo diag uses"));
  const outcomes = commands.slice(0, firstRefactoring).map(run);
  assert.deepEqual(outcomes.map(({ status }) => status), [1, 1, 1, 0, 1, 0]);
  for (const { stdout } of outcomes.filter(({ status }) => status === 1)) {
    assert.match(stdout, /^E0384 |"code":"E0384"/m);
  }
  assert.equal(fs.readFileSync(main, "utf8"), FIXED);

  const library = main.replace("main.rs", "lib.rs");
  fs.writeFileSync(library, LIBRARY);
  const answers = commands.slice(firstRefactoring).map(run);
  assert.deepEqual(answers.map(({ status }) => status), [0, 0, 0, 0]);
  assert.match(answers[0].stdout, /"count":1/);
  assert.match(fs.readFileSync(library, "utf8"), /Span::between\(\);\s+f\(2, 1\)/);
  assert.match(answers[3].stdout, /into_vec|box_new|box_assume_init/);
}

const REAL_HOSTS = ["Claude Code", "Codex", "Gemini CLI", "opencode"];
const CHECKS = {
  Cursor: [mcpConfiguration("mcpServers"), cursorHooks],
  "VS Code": [mcpConfiguration("servers", ["type"])],
  "An agent with only a shell": [shellInstructions],
};

const sections = readText("docs/agents.md")
  .split(/^## /m)
  .map((section) => ({
    heading: section.split("\n")[0],
    snippets: [...section.matchAll(/^```\w*\n(.*?)^```/gms)].map(([, snippet]) => snippet),
  }))
  .filter(({ heading, snippets }) => snippets.length > 0 && !REAL_HOSTS.includes(heading));

test("each snippet has a check, and each check a snippet", () => {
  assert.deepEqual(
    sections.map(({ heading, snippets }) => [heading, snippets.length]),
    Object.entries(CHECKS).map(([heading, checks]) => [heading, checks.length]),
  );
});

for (const { heading, snippets } of sections) {
  snippets.forEach((snippet, index) => test(`${heading}, snippet ${index + 1}`, () => CHECKS[heading][index](snippet)));
}
