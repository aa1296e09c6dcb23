// What must hold in every host.

import assert from "node:assert/strict";
import fs from "node:fs";

import { LIB } from "./bench.mjs";

export const UNUSED_MUT = LIB.replace("let total", "let mut total");
export const [GOOD, BAD] = ['"tea", 250', '"tea", "250"'];

function strings(value) {
  return typeof value === "string" ? [value] : Object.values(value ?? {}).flatMap(strings);
}

/** All text that the conversation gained between the model's step of this index and its next. */
export function after({ mock }, step) {
  const [before, now] = [step, step + 1].map((index) => {
    const { body } = mock.turns[index];
    return body.messages ?? body.input ?? body.contents;
  });
  return strings(now.slice(before.length)).join("\n");
}

export const count = (text, part) => text.split(part).length - 1;

/** More than the hosts take of a result that is flagged as an error. */
const FLOOD = Array.from({ length: 150 }, (_, n) => `pub fn f${n}() { missing_${n}() }`).join("\n");

/**
 * `tools` makes the model's steps: `edit(old, new)`, `shell(command)` and `own(tool, input)`. `play` runs the host on them, and
 * returns the index of the first among the model's turns.
 */
export async function assertWorksUnasked(bench, tools, play, { blocksStop }) {
  const steps = {
    breaks: tools.edit(GOOD, BAD),
    reads: tools.shell("cat Cargo.toml"),
    checks: tools.own("check", {}),
    fixes: tools.own("fix", {}),
    repairs: tools.edit(BAD, GOOD),
    edits: tools.edit('"jam", 320', '"jam", 321'),
    floods: tools.shell("cp flood.txt src/main.rs"),
    asksForAll: tools.own("check", { max_diagnostics: 200, max_bytes: 30_000 }),
    stops: { text: "Finished." },
    goesOn: tools.shell("cat Cargo.toml"),
    stopsAgain: { text: "Finished." },
  };
  fs.writeFileSync(`${bench.dir}/flood.txt`, `fn main() {}\n${FLOOD}\n`);
  const first = await play(Object.values(steps));
  const index = (name) => first + Object.keys(steps).indexOf(name);
  const heard = (name) => after(bench, index(name));

  assert.match(JSON.stringify(bench.mock.turns[index("checks")].body), /prefer these tools to cargo/);
  assert.equal(count(heard("breaks"), "E0308"), 1, heard("breaks"));
  assert.doesNotMatch(heard("reads"), /E0308|failed:/);
  assert.equal(count(heard("checks"), "E0308"), 1, heard("checks"));
  assert.equal(count(heard("fixes"), "applied 1 fix"), 1, heard("fixes"));
  assert.equal(count(heard("fixes"), "E0308"), 1, heard("fixes"));
  assert.match(heard("repairs"), /the code compiles again/);
  assert.doesNotMatch(heard("edits"), /ok:|failed:/);
  assert.equal(fs.readFileSync(bench.lib, "utf8"), LIB.replace("320", "321"));
  assert.match(heard("floods"), /failed: 150 errors/);
  assert.equal(count(heard("asksForAll"), "E0425 src/main.rs"), 150, heard("asksForAll"));

  assert.equal(bench.mock.turns.length, index(blocksStop ? "stopsAgain" : "stops") + 1);
  if (blocksStop) assert.equal(count(heard("stops"), "The Rust code does not compile"), 1, heard("stops"));
  for (let step = index("repairs"); step < bench.mock.turns.length - 1; step++) {
    assert.doesNotMatch(after(bench, step), /E0308/);
  }
}

export const WITH_MACRO = `${LIB}
macro_rules! getters {
    ($($name:ident = $value:expr),*) => { $(pub fn $name() -> Option<u32> { Some($value) })* };
}
getters!(${Array.from({ length: 150 }, (_, n) => `get_${n} = ${n}`).join(", ")});
`;

/** The tools that need rust-analyzer, and `rewrite`. The parameters are those of `assertWorksUnasked`. */
export async function assertRefactors(bench, tools, play) {
  const uses = tools.own("uses", { name: "Item::new" });
  const steps = {
    uses,
    expands: tools.own("expand", { at: `src/lib.rs:${WITH_MACRO.trimEnd().split("\n").length}` }),
    renames: tools.own("fix", { rename: "Item::new", to: "priced" }),
    rewrites: tools.own("fix", { rewrite: "Item::priced($name, $cents)", to: "Item::priced($name, $cents + 5)" }),
  };
  // A model calls again while rust-analyzer loads.
  let loads = 0;
  const whenLoaded = () => {
    if (!/still loading/.test(after(bench, bench.mock.turns.length - 2))) return steps.expands;
    loads++;
    bench.mock.script.unshift(whenLoaded);
    return uses;
  };
  const first = await play([uses, whenLoaded, steps.renames, steps.rewrites]);
  const heard = (name) => after(bench, first + loads + Object.keys(steps).indexOf(name));

  for (const line of ["pub fn new(", '"tea", 250', '"jam", 320', '"oats", 180']) assert.ok(heard("uses").includes(line), heard("uses"));
  assert.equal(count(heard("expands"), "() -> Option<u32> {\n    Some("), 150, heard("expands"));
  assert.match(heard("renames"), /^ok: /m);
  assert.match(heard("rewrites"), /^ok: /m);
  const expected = WITH_MACRO.replace("fn new", "fn priced").replace(/Item::new\((.*)\)/g, "Item::priced($1 + 5)");
  assert.equal(fs.readFileSync(bench.lib, "utf8"), expected);
}
