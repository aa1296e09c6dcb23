// The shipped set-ups in a real Helix. scripts/test-helix runs this.

import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { Helix } from "./support/helix.mjs";
import { brokenProject, writeFile } from "./support/project.mjs";

/** Only rustc finds the use after a move, so its mark is ours in both modes. */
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
    await helix.until("the error shows once", (screen) => screen.match(MOVED)?.length === 1);
    helix.press("]d");
    helix.press("Space", "a");
    await helix.shows(/consider cloning/);
    // Helix lists each server's actions in turn, and ours is the last server.
    helix.press(...(mode === "beside" ? ["Up", "Enter"] : ["Enter"]));
    await helix.shows(/drop\(name.clone\(\)\)/);
    await helix.until("the mark clears before a save", (screen) => !screen.match(MOVED));

    helix.press(":write", "Enter");
    await helix.until("the file is saved", (screen) => /NOR .*main.rs (?!\[\+\])/.test(screen));

    // From here on the answer to a repeated hover may come late, and cover a part of the screen.
    helix.press("/first", "Enter");
    await helix.pressUntil(["Space", "k"], /pub fn first\(\) -> String/);

    // Helix has not opened this file, and tells no server of the change. It is written again and again, because
    // rust-analyzer answers before it has begun to watch the disk.
    await helix.until("the hover shows the change", (screen) => {
      if (/Changed on disk/.test(screen)) return true;
      fs.writeFileSync(stock, `/// Changed on disk.\n${STOCK}\nfn spare() {}\n`);
      helix.press("Space", "k");
    });
    await helix.shows(/W ● 1/);
    await helix.pressUntil(["gd"], /src\/stock.rs .* 2:8/);
    await helix.until("the warning shows once", (screen) => {
      // Any key closes a hover.
      helix.press("zz");
      return /function `spare` is never used/.test(screen) && screen.match(/is never used/g).length === 1;
    });

    fs.appendFileSync(path.join(project.dir, "Cargo.toml"), "[dependencies\n");
    // The picker lists the marks that there are when it opens: one, and none in the gutter of this file.
    await helix.pressUntil(["zz"], /^ +6 +fn spare.*W ● 1/ms);
    helix.press("Space", "D");
    await helix.shows(/ERROR .*cargo .*Cargo.toml/);
  });
}
