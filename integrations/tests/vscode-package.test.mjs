import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { parse as parseToml } from "smol-toml";

import { CHECKOUT, readJson, readText } from "./support/project.mjs";

const manifest = readJson("integrations/vscode/package.json");
const settings = manifest.contributes.configuration.properties;

test("the extension packages, with its bundle and without node_modules", () => {
  const cwd = path.join(CHECKOUT, "integrations/vscode");
  const vsix = path.join(cwd, "cargo-diag.vsix");
  fs.rmSync(vsix, { force: true });
  execFileSync("npm", ["run", "package"], { cwd, stdio: "pipe" });
  // A zip file holds its entries' names uncompressed.
  const archive = fs.readFileSync(vsix);
  assert.ok(archive.includes(`extension/${manifest.main}`));
  assert.ok(!archive.includes("node_modules"));
  assert.ok(archive.includes("extension/LICENSE.txt"));
  assert.match(readText("integrations/vscode/LICENSE.txt"), /Permission is hereby.*Apache License.*contains vscode-languageclient/s);
});

test("it has the crate's version", () => {
  assert.equal(manifest.version, parseToml(readText("Cargo.toml")).package.version);
});

test("a folder can neither start it untrusted nor choose its program", () => {
  assert.equal(manifest.capabilities.untrustedWorkspaces.supported, false);
  assert.equal(settings["cargo-diag.path"].scope, "machine");
});

test("no default overrides Cargo.toml", () => {
  assert.deepEqual(Object.values(settings).filter((setting) => setting.default !== null && setting.default !== ""), []);
});

test("the lock files tie no one to a registry", () => {
  for (const dir of ["vscode", "tests"]) {
    assert.doesNotMatch(readText(`integrations/${dir}/package-lock.json`), /"resolved":/, dir);
  }
});
