// Cargo.toml and Cargo.lock in a real VS Code. scripts/test-vscode runs this.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { analyzerStandIn, CLEAN, Editor, ONE_ERROR } from "./support/code-server.mjs";
import { eventually } from "./support/eventually.mjs";
import { brokenProject, FIXED, withLines, writeFile } from "./support/project.mjs";

function editManifest(project, edit) {
  const manifest = path.join(project.dir, "Cargo.toml");
  fs.writeFileSync(manifest, edit(fs.readFileSync(manifest, "utf8")));
}

test("after a start with a broken Cargo.toml, its repair brings navigation", async (t) => {
  const project = brokenProject();
  writeFile(project.main, FIXED);
  editManifest(project, (text) => text.replace("version =", "version :"));
  const editor = new Editor(project);
  await editor.open(t);
  await editor.status(ONE_ERROR).waitFor();
  // The repair must come after rust-analyzer has failed to load.
  await editor.messages().filter({ hasText: /Failed to/ }).first().waitFor();
  await editor.screenshot("broken-manifest");
  await editor.openFile("Cargo.toml", "[package]");
  await editor.replace("version :", "version =");
  await editor.status(CLEAN).waitFor();
  await editor.page.keyboard.press("Control+s");

  await editor.openFile("src/main.rs", "total");
  // The type is an inlay hint, so rust-analyzer has loaded the crate.
  await editor.line(/let\smut\ssum:\su32/).waitFor();
  await editor.line("println").getByText("total").click();
  await editor.page.keyboard.press("F12");
  await editor.page.locator(".statusbar-item", { hasText: "Ln 1, Col 4" }).waitFor();
});

test("a wrong edition is marked on its line, until that is edited", async (t) => {
  const project = brokenProject();
  editManifest(project, (text) => text.replace("2021", "2022"));
  const editor = new Editor(project);
  await editor.open(t);
  await editor.status(ONE_ERROR).click();
  await editor.goToProblem(/Ln 4,.*edition/s);
  await editor.line("2022").waitFor();
  await editor.page.locator(".squiggly-error").waitFor();
  await editor.screenshot("edition");
  await editor.replace("2022", "2021");
  await editor.page.locator(".squiggly-error").waitFor({ state: "detached" });
  await editor.page.keyboard.press("Control+s");
  await editor.problem("E0384").waitFor();
});

test("in bridge mode, Cargo.toml causes no error and gets none of Rust's features", async (t) => {
  const editor = new Editor(brokenProject());
  await editor.open(t);
  const complaints = [];
  editor.page.on("console", (message) => /file not found/i.test(message.text()) && complaints.push(message.text()));
  await editor.line(/let\ssum:\su32/).waitFor();
  await editor.openFile("Cargo.toml", "[package]");
  await editor.replace("0.1.0", "0.2.0");
  await editor.page.keyboard.press("Control+.");
  await editor.page.locator(".monaco-editor-overlaymessage", { hasText: "No code actions available" }).waitFor();
  await editor.page.keyboard.press("Control+Shift+i");
  await editor.page.getByText(/There is no formatter/).first().waitFor();
  assert.deepEqual(complaints, []);
  assert.doesNotMatch(editor.log(), /file not found|\[error\]/i);
});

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
  editManifest(project, (text) => `${text}[dependencies]\ndep = { path = "../dep" }\n`);
  await editor.replace("drop(text);", "drop(text); drop(text);");
  await editor.page.keyboard.press("Control+s");
  await editor.runCommand("View: Focus Problems");
  await editor.problem("E0382").waitFor();
  await editor.goToProblem("out of date");
  await editor.line("@generated").waitFor();

  const fix = await editor.listFixes("update Cargo.lock");
  await editor.screenshot("lock-file");
  assert.doesNotMatch(await fix.locator(".title").innerText(), /[`[=]/);
  await editor.page.keyboard.press("Enter");
  await editor.problem("out of date").waitFor({ state: "detached" });
  const hasDependency = () => fs.readFileSync(path.join(project.dir, "Cargo.lock"), "utf8").includes('name = "dep"');
  assert.ok(!hasDependency(), "the mark went only with a save");
  await editor.page.keyboard.press("Control+s");
  await eventually("the lock file is saved", hasDependency);
  await editor.status(ONE_ERROR).waitFor();
});

test("a wrong setting is marked, and the status says that nothing was checked", async (t) => {
  const project = brokenProject();
  editManifest(project, (text) => `${text}[workspace.metadata.diag]\nchecker = "clipy"\n`);
  const editor = new Editor(project);
  await editor.open(t);
  await editor.status("nothing was checked").click();
  await editor.problem("clipy").waitFor();
  await editor.screenshot("setting");
});
