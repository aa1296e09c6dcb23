// The shipped set-ups in a real Helix. scripts/test-helix runs this.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { Helix } from "./support/helix.mjs";
import { brokenProject, writeFile } from "./support/project.mjs";

/** Only rustc finds the use after a move, so it has one mark in both modes. */
const MAIN = `mod stock;

fn main() {
    let name = stock::first();
    drop(name);
    drop(name);
}
`;
const STOCK = "pub fn first() -> String {\n    String::new()\n}\n";
const MOVED = /use of moved value/g;

for (const mode of ["beside", "bridge"]) {
  test(`${mode}: a mark, its fix, navigation, and changes on disk`, async (t) => {
    const project = brokenProject();
    const stock = path.join(project.dir, "src/stock.rs");
    writeFile(project.main, MAIN);
    writeFile(stock, STOCK);
    const helix = new Helix(t, project, mode);
    await helix.shows(/use of moved value/);

    helix.press("/first", "Enter");
    await helix.pressUntil(["Space", "k"], /pub fn first\(\) -> String/);
    helix.press("]d");
    await helix.until("the error shows once", (screen) => screen.match(MOVED)?.length === 1);

    helix.press("Space", "a");
    await helix.shows(/consider cloning/);
    // Helix lists each server's actions in turn, and ours is the last server.
    helix.press(...(mode === "beside" ? ["Up", "Enter"] : ["Enter"]));
    await helix.shows(/drop\(name.clone\(\)\)/);
    await helix.until("the mark clears before a save", (screen) => !screen.match(MOVED));

    helix.press(":write", "Enter");
    await helix.shows(/written/);

    // Helix has not opened this file, and tells no server of the change.
    fs.writeFileSync(stock, `/// Changed on disk.\n${STOCK}\nfn spare() {}\n`);
    helix.press("/first", "Enter");
    await helix.pressUntil(["Space", "k"], /Changed on disk/);
    await helix.shows(/W ● 1/);
    await helix.pressUntil(["gd"], /src\/stock.rs .* 2:8/);
    await helix.shows(/function `spare` is never used/);
    assert.equal(helix.screen().match(/is never used/g).length, 1);

    fs.appendFileSync(path.join(project.dir, "Cargo.toml"), "[dependencies\n");
    await helix.until("the manifest's error replaces the warning", (screen) => !/is never used/.test(screen));
    helix.press("Space", "D");
    await helix.shows(/ERROR .*cargo .*Cargo.toml/);
  });
}
