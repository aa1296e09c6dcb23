// Several crates and several folders in a real VS Code. scripts/test-vscode runs this.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { CLEAN, Editor, ONE_ERROR } from "./support/code-server.mjs";
import { eventually } from "./support/eventually.mjs";
import { brokenProject, writeFile } from "./support/project.mjs";

function writeFiles(dir, files) {
  for (const [file, text] of Object.entries(files)) writeFile(path.join(dir, file), text);
}

test("one fix finishes a rename in two crates, a binary and a test", async (t) => {
  const project = brokenProject();
  const sources = {
    "prices/src/lib.rs": "pub fn total(prices: &[u32]) -> u32 {\n    prices.iter().sum()\n}\n\npub fn nothing() -> u32 {\n    total(&[])\n}\n",
    "src/main.rs": 'use prices::total;\n\nfn main() {\n    println!("{}", total(&[3, 4]));\n}\n',
    "tests/sums.rs": "#[test]\nfn adds() {\n    assert_eq!(prices::total(&[1, 2]), 3);\n}\n",
  };
  const manifest = '[package]\nname = "prices"\nedition = "2021"\n';
  writeFiles(project.dir, { ...sources, "prices/Cargo.toml": manifest, ".gitignore": "/target\n" });
  fs.appendFileSync(path.join(project.dir, "Cargo.toml"), '[dependencies]\nprices = { path = "prices" }\n');
  const git = (...args) => execFileSync("git", args, { cwd: project.dir, stdio: "pipe" });
  git("init");
  git("add", ".");
  git("-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgSign=false", "commit", "-m", "start");
  const editor = new Editor(project);
  await editor.open(t);
  await editor.status(CLEAN).click();

  await editor.openFile("prices/src/lib.rs", "nothing");
  await editor.replace("fn total", "fn grand_total");
  await editor.page.keyboard.press("Control+s");
  await editor.goToProblem("E0425");
  await editor.listFixes("grand_total");
  await editor.screenshot("rename");
  await editor.page.keyboard.press("Enter");
  await editor.line("grand_total(&[])").waitFor();
  await editor.runCommand("File: Save All Files");
  const isRenamed = ([file, text]) => fs.readFileSync(path.join(project.dir, file), "utf8") === text.replaceAll("total", "grand_total");
  await eventually("every use is renamed", () => Object.entries(sources).every(isRenamed));
  await editor.status(CLEAN).waitFor();
});

test("each of two folders has its marks and fixes, until it is removed", async (t) => {
  const project = brokenProject();
  writeFiles(path.join(project.scratch, "till"), {
    "Cargo.toml": '[package]\nname = "till"\nedition = "2021"\n[workspace]\n',
    "src/lib.rs": 'pub fn receipt() -> String {\n    "thanks"\n}\n',
  });
  const workspace = path.join(project.scratch, "both.code-workspace");
  const setFolders = (...names) => writeFile(workspace, JSON.stringify({ folders: names.map((name) => ({ path: name })) }));
  setFolders("shop", "till");
  const editor = new Editor(project);
  await editor.open(t, { workspace });
  await editor.status("2 errors, 0 warnings").click();
  await editor.problem("E0384").waitFor();
  await editor.screenshot("two-folders");

  setFolders("shop");
  await editor.status(ONE_ERROR).waitFor();
  assert.equal(await editor.problem("E0308").count(), 0);
  setFolders("shop", "till");
  await editor.status("2 errors, 0 warnings").waitFor();
  await editor.goToProblem("E0308");
  await editor.line("receipt").waitFor();
  await editor.listFixes("to_string");
  await editor.page.keyboard.press("Enter");
  await editor.line('"thanks".to_string()').waitFor();
  await editor.page.keyboard.press("Control+s");
  await editor.status(ONE_ERROR).waitFor();
});
