// The packaged extension in a real VS Code. scripts/test-vscode runs this.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { analyzerStandIn, CLEAN, Editor, ONE_ERROR } from "./support/code-server.mjs";
import { eventually } from "./support/eventually.mjs";
import { brokenProject, FIXED, requiredPath, withLines, writeFile } from "./support/project.mjs";

/** Puts a wrapper on the project's PATH, and returns a function that lists the starts so far. */
function recordStarts(project) {
  const [wrapper, log] = [path.join(project.scratch, "bin/cargo-diag"), path.join(project.scratch, "starts")];
  fs.rmSync(wrapper);
  fs.writeFileSync(log, "");
  const script = `#!/bin/sh\necho "$*" >> '${log}'\nexec '${requiredPath("CARGO_DIAG_BIN")}' "$@"\n`;
  fs.writeFileSync(wrapper, script, { mode: 0o755 });
  return () => fs.readFileSync(log, "utf8").split("\n").slice(0, -1).filter((start) => start !== "--version");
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
  await editor.problem("E0384").waitFor();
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
  await editor.problem("Cargo.toml").first().waitFor();
  await editor.status(ONE_ERROR).waitFor();
});

test("a hover says the message once, with the explanation in view", async (t) => {
  const editor = new Editor(brokenProject(), { "chat.disableAIFeatures": true });
  await editor.open(t);
  await editor.status(ONE_ERROR).waitFor();
  await editor.line("+=").getByText("sum").click();
  await editor.runCommand("Show or Focus Hover");
  const hover = editor.page.locator(".monaco-hover", { hasText: "An immutable variable was reassigned" });
  await hover.waitFor();
  assert.equal((await hover.innerText()).match(/cannot assign twice/g).length, 1);
  const [frame, example] = [await hover.boundingBox(), await hover.getByText("Erroneous code example").boundingBox()];
  assert.ok(example.y + example.height < frame.y + frame.height, "the explanation needs scrolling");
});

test("`source.fixAll` fixes the file as it is saved", async (t) => {
  const project = brokenProject();
  withLines(project, "let mut size = text.len();", "let mut half = size / 2;", "dbg!(half);");
  const fixed = fs.readFileSync(project.main, "utf8").replaceAll(/mut (?=size|half)/g, "").replace("3, 4, 5", "3, 4");
  const editor = new Editor(project, { "editor.codeActionsOnSave": { "source.fixAll": "explicit" } });
  await editor.open(t);
  await editor.status("0 errors, 2 warnings").waitFor();
  await editor.replace("3, 4, 5", "3, 4");
  // VS Code sets up its actions on save once it is idle, and until then saves without them.
  await eventually("the fixes are saved", async () => {
    await editor.page.keyboard.press("Control+s");
    await sleep(2000);
    return fs.readFileSync(project.main, "utf8") === fixed;
  });
  await editor.status(CLEAN).waitFor();
});

test("a mark goes with an edit of its statement, and a missing brace is one mark", async (t) => {
  const project = brokenProject();
  withLines(project, 'let _s: String = "x";', "if text.is_empty() {", "    drop(text);", "} // end");
  const editor = new Editor(project);
  await editor.open(t);
  await editor.status(ONE_ERROR).click();
  await editor.problem("E0308").waitFor();
  await editor.replace("_s: String", "_s: &str");
  await editor.status(CLEAN).waitFor();
  await editor.screenshot("edited");

  await editor.replace("} // end", "// end");
  await editor.page.keyboard.press("Control+s");
  await editor.problem(/unclosed delimiter.*Ln 15/s).waitFor();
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
  await editor.problem(/rustc.*E0382/s).waitFor();
  await editor.screenshot("live");
  await editor.replace("drop(text); drop", "drop(text.clone()); drop");
  await editor.status(CLEAN).waitFor();
  assert.equal(fs.readFileSync(project.main, "utf8"), saved);
  await editor.runCommand("cargo diag: Show Log");
  await editor.page.locator(".output-view .view-line", { hasText: /cargo\scheck/ }).first().waitFor();
});

test("a refused flag is marked and shows in the status, and the checks go on", async (t) => {
  const editor = new Editor(brokenProject());
  editor.setMachineSettings({ "cargo-diag.args": ["--target-dir", "elsewhere"] });
  await editor.open(t);
  const status = editor.status("the settings are ignored");
  await status.click();
  await editor.problem(/settings are ignored.*--target-dir/s).waitFor();
  await editor.problem("E0384").waitFor();
  await status.filter({ hasText: /settings ignored\s+2\s+0/ }).waitFor();
  await editor.screenshot("refused");
  editor.setMachineSettings({});
  await editor.status(ONE_ERROR).waitFor();
});

test("without the sources of std, the bridge shows rust-analyzer's warning", async (t) => {
  const project = brokenProject();
  // Unset, the variable would let the toolchain's own sources count.
  project.env.RUST_SRC_PATH = path.join(project.scratch, "library");
  fs.mkdirSync(path.join(project.env.RUST_SRC_PATH, "core"), { recursive: true });
  const editor = new Editor(project);
  await editor.open(t);
  await editor.messages().filter({ hasText: /standard library|sysroot/ }).waitFor();
  assert.equal(await editor.messages().count(), 1);
  await editor.screenshot("no-sources");
  await editor.status(ONE_ERROR).waitFor();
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
});

test("each wrong path has one message, which says what is wrong", async (t) => {
  const project = brokenProject();
  const editor = new Editor(project);
  editor.setMachineSettings({});
  await editor.open(t);
  await editor.status(ONE_ERROR).waitFor();
  const wrongPaths = [
    [path.join(project.scratch, "first"), /no such file: .*first/],
    [path.join(project.scratch, "second"), /no such file: .*second/],
    ["bin/cargo-diag", /not an absolute path/],
    [project.dir, /a folder, not a program/],
    [project.main, /no permission to run it/],
    ["/bin/cat", /does not answer as cargo-diag/],
  ];
  for (const [index, [wrong, message]] of wrongPaths.entries()) {
    editor.setMachineSettings({ "cargo-diag.path": wrong });
    await editor.messages().filter({ hasText: message }).waitFor();
    assert.equal(await editor.messages().count(), 1, wrong);
    await editor.screenshot(`wrong-path-${index}`);
  }
  editor.setMachineSettings({});
  await editor.status(ONE_ERROR).waitFor();
  await editor.messages().waitFor({ state: "hidden" });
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
  await editor.page.getByText(/Discovered\s8\stools/).waitFor();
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
  assert.ok(!fs.existsSync(path.join(project.dir, "target")));
  await editor.screenshot("untrusted");

  await editor.page.getByRole("button", { name: /^Trust/ }).first().click();
  await editor.status(ONE_ERROR).waitFor();
});
