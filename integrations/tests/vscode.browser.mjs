// The packaged extension in a real VS Code. scripts/test-vscode runs this.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Editor } from "./support/code-server.mjs";
import { brokenProject, CHECKOUT, FIXED, requiredPath, writeFile } from "./support/project.mjs";

const ONE_ERROR = "1 error, 0 warnings";
const CLEAN = "0 errors, 0 warnings";

async function eventually(what, condition) {
  for (const deadline = Date.now() + 60_000; !(await condition()); await sleep(200)) {
    assert.ok(Date.now() < deadline, `timed out: ${what}`);
  }
}

/** Puts a wrapper on the project's PATH, and returns a function that lists the starts so far. */
function recordStarts(project) {
  const [wrapper, log] = [path.join(project.scratch, "bin/cargo-diag"), path.join(project.scratch, "starts")];
  fs.rmSync(wrapper);
  fs.writeFileSync(log, "");
  const script = `#!/bin/sh\necho "$*" >> '${log}'\nexec '${requiredPath("CARGO_DIAG_BIN")}' "$@"\n`;
  fs.writeFileSync(wrapper, script, { mode: 0o755 });
  return () => fs.readFileSync(log, "utf8").split("\n").slice(0, -1);
}

/** An empty extension with the id of rust-analyzer's, and its one setting that matters here. */
function analyzerStandIn(project) {
  const cwd = path.join(project.scratch, "stand-in");
  const properties = { "rust-analyzer.checkOnSave": { type: "boolean", default: true } };
  const manifest = { publisher: "rust-lang", name: "rust-analyzer", version: "0.0.1", engines: { vscode: "^1.91.0" } };
  const details = { extensionKind: ["workspace"], contributes: { configuration: { properties } } };
  writeFile(path.join(cwd, "package.json"), JSON.stringify({ ...manifest, ...details }));
  const vsce = path.join(CHECKOUT, "integrations/vscode/node_modules/.bin/vsce");
  const flags = ["--no-dependencies", "--allow-missing-repository", "--skip-license", "--out", "stand-in.vsix"];
  execFileSync(vsce, ["package", ...flags], { cwd, stdio: "pipe" });
  return path.join(cwd, "stand-in.vsix");
}

test("a mark shows, its quick fix applies, and it clears", async (t) => {
  const project = brokenProject();
  // The editor's own AI actions would pass for ours in the screenshot.
  const editor = new Editor(project, { "chat.disableAIFeatures": true });
  await editor.open(t);
  const { page } = editor;
  await editor.status(ONE_ERROR).waitFor();
  await page.locator(".squiggly-error").waitFor();
  // The type is an inlay hint, which only rust-analyzer can have sent.
  await page.locator(".view-line", { hasText: /let\ssum:\su32/ }).waitFor();

  await editor.status(ONE_ERROR).click();
  await page.locator(".markers-panel .monaco-list-row", { hasText: "E0384" }).waitFor();
  await page.locator(".view-line", { hasText: "+=" }).getByText("sum").click();
  await page.keyboard.press("Control+.");
  await page.locator(".action-widget .focused", { hasText: "consider making this binding mutable" }).waitFor();
  await page.locator(".statusbar .codicon-loading").waitFor({ state: "hidden" });
  if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT });
  await page.keyboard.press("Enter");
  await page.locator(".squiggly-error").waitFor({ state: "detached" });
  await page.keyboard.press("Control+s");
  await eventually("the fix is saved", () => fs.readFileSync(project.main, "utf8") === FIXED);
  await editor.status(CLEAN).waitFor();

  fs.appendFileSync(path.join(project.dir, "Cargo.toml"), "[dependencies\n");
  await page.locator(".markers-panel .monaco-list-row", { hasText: "Cargo.toml" }).first().waitFor();
  await editor.status(ONE_ERROR).waitFor();
});

test("Cargo.toml chooses the checker until a setting does", async (t) => {
  const project = brokenProject();
  writeFile(project.main, FIXED.replace("    sum\n", "    return sum;\n"));
  fs.appendFileSync(path.join(project.dir, "Cargo.toml"), '[workspace.metadata.diag]\nchecker = "clippy"\n');
  const editor = new Editor(project);
  editor.setMachineSettings({});
  await editor.open(t);
  await editor.status("0 errors, 1 warning").waitFor();
  editor.setMachineSettings({ "cargo-diag.checker": "check" });
  await editor.status(CLEAN).waitFor();
  editor.setMachineSettings({});
  await editor.status("0 errors, 1 warning").waitFor();
});

test("it steps aside for the rust-analyzer extension, and offers to turn that one's check off", async (t) => {
  const project = brokenProject();
  const starts = recordStarts(project);
  const editor = new Editor(project);
  await editor.open(t);
  await editor.status(ONE_ERROR).waitFor();
  assert.deepEqual(starts(), ["lsp --analyzer"]);

  editor.install(analyzerStandIn(project));
  await editor.page.getByRole("button", { name: "Turn It Off" }).click();
  const settings = () => fs.readFileSync(editor.settingsFile, "utf8");
  await eventually("checkOnSave is off", () => /"rust-analyzer.checkOnSave": false/.test(settings()));
  await editor.runCommand("cargo diag: Restart Server");
  await eventually("the server restarts", () => starts().length === 3);
  await editor.status(ONE_ERROR).waitFor();
  assert.deepEqual(starts(), ["lsp --analyzer", "lsp", "lsp"]);
});

test("a missing program has a way out, and the folder's own settings cannot name one", async (t) => {
  const project = brokenProject();
  const editor = new Editor(project);
  const folderSettings = { "cargo-diag.path": requiredPath("CARGO_DIAG_BIN") };
  writeFile(path.join(project.dir, ".vscode/settings.json"), JSON.stringify(folderSettings));
  editor.setMachineSettings({ "cargo-diag.path": path.join(project.scratch, "missing") });
  await editor.open(t);
  await editor.status("The setting cargo-diag.path").waitFor();
  await editor.page.getByRole("button", { name: "Set Path" }).click();
  await editor.page.locator(".settings-editor").waitFor();
  editor.setMachineSettings({});
  await editor.status(ONE_ERROR).waitFor();
});

test("the editor starts the MCP server", async (t) => {
  const project = brokenProject();
  const starts = recordStarts(project);
  const editor = new Editor(project);
  await editor.open(t);
  await editor.status(ONE_ERROR).waitFor();
  await editor.runCommand("MCP: List Servers");
  await editor.pick("cargo-diag");
  await editor.pick("Start Server");
  await editor.page.getByText(/Discovered\s5\stools/).waitFor();
  assert.ok(starts().includes(`mcp --workspace ${project.dir}`));
});

test("it stays off until the folder is trusted", async (t) => {
  const project = brokenProject();
  const starts = recordStarts(project);
  const editor = new Editor(project);
  await editor.open(t, { isTrusted: false });
  await editor.page.locator(".statusbar-item", { hasText: "Restricted Mode" }).click();
  // No event says that something did not start. In a trusted folder it takes a few seconds.
  await sleep(10_000);
  assert.deepEqual(starts(), []);
  assert.equal(await editor.status("").count(), 0);

  await editor.page.getByRole("button", { name: /^Trust/ }).first().click();
  await editor.status(ONE_ERROR).waitFor();
});
