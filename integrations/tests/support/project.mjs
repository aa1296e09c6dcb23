// A broken crate to test on, and an environment in which `cargo-diag` is the program under test.

import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";

export const CHECKOUT = path.resolve(import.meta.dirname, "../../..");

/** Line 4 has the only error, E0384, and rustc has a fix for it. */
export const BROKEN = `fn total(prices: &[u32]) -> u32 {
    let sum = 0;
    for &price in prices {
        sum += price;
    }
    sum
}

fn main() {
    println!("{}", total(&[3, 4, 5]));
}
`;
export const FIXED = BROKEN.replace("let sum", "let mut sum");

/** @param {string} name */
export function requiredPath(name) {
  const value = process.env[name];
  assert.ok(value && fs.existsSync(value), `set ${name} to a path that exists`);
  return path.resolve(value);
}

/** @param {string} file From the top of the checkout. */
export function readText(file) {
  return fs.readFileSync(path.join(CHECKOUT, file), "utf8");
}

/** @param {string} file From the top of the checkout. */
export function readJson(file) {
  return JSON.parse(readText(file));
}

/** @param {string} file @param {string} text */
export function writeFile(file, text) {
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, text);
}

/** @typedef {{ scratch: string, dir: string, main: string, env: NodeJS.ProcessEnv }} Project */

const scratches = [];
// At exit, because a test's own servers must have stopped writing first.
process.on("exit", () => scratches.forEach((dir) => fs.rmSync(dir, { recursive: true, force: true, maxRetries: 5 })));

/** @returns {Project} */
export function brokenProject() {
  const scratch = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "cargo-diag-")));
  scratches.push(scratch);
  const [dir, bin] = [path.join(scratch, "shop"), path.join(scratch, "bin")];
  const main = path.join(dir, "src/main.rs");
  writeFile(path.join(dir, "Cargo.toml"), '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n[workspace]\n');
  writeFile(main, BROKEN);
  fs.mkdirSync(bin);
  fs.symlinkSync(requiredPath("CARGO_DIAG_BIN"), path.join(bin, "cargo-diag"));
  const env = { ...process.env, PATH: bin + path.delimiter + process.env.PATH };
  delete env.CARGO_TARGET_DIR;
  return { scratch, dir, main, env };
}

/** Takes the error out of the crate, and adds `lines` in a function of their own. @param {Project} project */
export function withLines(project, ...lines) {
  writeFile(project.main, `${FIXED}\npub fn more(text: String) {\n${lines.map((line) => `    ${line}\n`).join("")}}\n`);
}
