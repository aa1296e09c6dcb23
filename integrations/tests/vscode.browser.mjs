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
  return () => fs.readFileSync(log, "utf8").split("\n").slice(0, -1).filter((start) => start !== "--version");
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

/** The crate without its error, and with `lines` in a function of their own. */
function withLines(project, ...lines) {
  writeFile(project.main, `${FIXED}\npub fn more(text: String) {\n${lines.map((line) => `    ${line}\n`).join("")}}\n`);
}

const problem = ({ page }, text) => page.locator(".markers-panel .monaco-list-row", { hasText: text });

test("a new dependency hides no error, and the lock file has its fix", async (t) => {
  const project = brokenProject();
  withLines(project, "drop(text);");
  execFileSync("cargo", ["generate-lockfile", "--offline"], { cwd: project.dir, stdio: "pipe" });
  // In bridge mode, rust-analyzer would update the lock file by itself.
  const editor = new Editor(project, { "rust-analyzer.checkOnSave": false });
  editor.install(analyzerStandIn(project));
  await editor.open(t);
  await editor.status(CLEAN).waitFor();
  writeFile(path.join(project.scratch, "dep/Cargo.toml"), '[package]\nname = "dep"\nedition = "2021"\n');
  writeFile(path.join(project.scratch, "dep/src/lib.rs"), "");
  fs.appendFileSync(path.join(project.dir, "Cargo.toml"), '[dependencies]\ndep = { path = "../dep" }\n');
  await editor.replace("drop(text);", "drop(text); drop(text);");
  await editor.page.keyboard.press("Control+s");
  await editor.runCommand("View: Focus Problems");
  await problem(editor, "E0382").waitFor();
  await editor.screenshot("lock-file");
  await problem(editor, "out of date").dblclick();
  await editor.page.locator(".view-line", { hasText: "@generated" }).waitFor();
  // The text can show before the editor takes keys.
  await eventually("the fix is offered", async () => {
    if (await editor.page.locator(".action-widget .focused", { hasText: "update Cargo.lock" }).isVisible()) return true;
    await editor.page.keyboard.press("Control+.");
    await sleep(1000);
    return false;
  });
});

test("a mark goes with an edit of its statement, and a missing brace is one mark", async (t) => {
  const project = brokenProject();
  withLines(project, 'let _s: String = "x";', "if text.is_empty() {", "    drop(text);", "} // end");
  const editor = new Editor(project);
  await editor.open(t);
  await editor.status(ONE_ERROR).click();
  await problem(editor, "E0308").waitFor();
  await editor.replace("_s: String", "_s: &str");
  await editor.status(CLEAN).waitFor();
  await editor.screenshot("edited");

  await editor.replace("} // end", "// end");
  await editor.page.keyboard.press("Control+s");
  await problem(editor, /unclosed delimiter.*Ln 15/s).waitFor();
  await editor.status(ONE_ERROR).waitFor();
  await editor.screenshot("brace");
});

test("with `live`, a borrow error comes and goes without a save", async (t) => {
  const project = brokenProject();
  withLines(project, "drop(text);");
  const saved = fs.readFileSync(project.main, "utf8");
  const editor = new Editor(project, { "cargo-diag.live": true });
  await editor.open(t);
  await editor.status(CLEAN).click();
  await editor.replace("drop(text);", "drop(text); drop(text);");
  await problem(editor, /rustc.*E0382/s).waitFor();
  await editor.screenshot("live");
  await editor.replace("drop(text); drop", "drop(text.clone()); drop");
  await editor.status(CLEAN).waitFor();
  assert.equal(fs.readFileSync(project.main, "utf8"), saved);
  await editor.runCommand("cargo diag: Show Log");
  await editor.page.locator(".output-view .view-line", { hasText: /cargo\scheck/ }).first().waitFor();
});

test("a wrong setting is marked, and the status says that nothing was checked", async (t) => {
  const project = brokenProject();
  fs.appendFileSync(path.join(project.dir, "Cargo.toml"), '[workspace.metadata.diag]\nchecker = "clipy"\n');
  const editor = new Editor(project);
  await editor.open(t);
  await editor.status("nothing was checked").click();
  await problem(editor, "clipy").waitFor();
  await editor.screenshot("setting");
});

test("the status shows no counts until a project has been checked", async (t) => {
  const project = brokenProject();
  const [manifest, aside] = [path.join(project.dir, "Cargo.toml"), path.join(project.scratch, "manifest")];
  fs.renameSync(manifest, aside);
  const editor = new Editor(project);
  await editor.open(t);
  await editor.status("no Cargo project").waitFor();
  fs.renameSync(aside, manifest);
  await editor.replace("let sum", "let  sum");
  await editor.page.keyboard.press("Control+s");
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
  await editor.page.locator(".settings-editor .setting-item-contents", { hasText: "The absolute path" }).waitFor();
  await editor.screenshot("set-path");

  editor.setMachineSettings({ "cargo-diag.path": "/bin/cat" });
  const message = editor.page.locator(".notifications-toasts.visible").getByText(/cargo-diag.path must lead to cargo-diag/);
  await message.waitFor();
  editor.setMachineSettings({});
  await editor.status(ONE_ERROR).waitFor();
  await message.waitFor({ state: "hidden" });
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
  await editor.page.getByText(/Discovered\s6\stools/).waitFor();
  assert.ok(starts().includes(`mcp --format text --workspace ${project.dir}`));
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
