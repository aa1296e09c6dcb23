import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { call, setUp, write } from "./support/bench.mjs";
import { after, assertRefactors, assertWorksUnasked, UNUSED_MUT, WITH_MACRO } from "./support/scenario.mjs";

// The default model calls tools from a script, and sees what that prints.
const script = (tool, input, part = "") => call("exec", `text((await tools.${tool}(${JSON.stringify(input)}))${part})`);

function toolsFor(bench) {
  return {
    edit: (old, now) => () => {
      const line = fs.readFileSync(bench.lib, "utf8").split("\n").find((line) => line.includes(old));
      return script("apply_patch", `*** Begin Patch\n*** Update File: src/lib.rs\n@@\n-${line}\n+${line.replace(old, now)}\n*** End Patch`);
    },
    shell: (cmd) => script("exec_command", { cmd }),
    own: (tool, input) => script(`mcp__cargo_diag__${tool}`, input, ".content[0].text"),
  };
}

async function codex(name, source) {
  const bench = await setUp("codex", name, source);
  await bench.install();
  bench.approve();
  async function play(steps) {
    bench.mock.script = steps;
    await bench.run("codex exec -s workspace-write --dangerously-bypass-hook-trust go");
    return 0;
  }
  return { bench, tools: toolsFor(bench), play };
}

test("edits, tools and one blocked stop", async () => {
  const { bench, tools, play } = await codex("main", UNUSED_MUT);
  await assertWorksUnasked(bench, tools, play, { blocksStop: true });
});

test("uses, expand, rename and rewrite", async () => {
  const { bench, tools, play } = await codex("uses", WITH_MACRO);
  await assertRefactors(bench, tools, play);
});

test("no build script runs until the tools are approved", async () => {
  const bench = await setUp("codex", "approval");
  write(bench.dir, { "build.rs": 'fn main() { std::fs::write("ran", "").unwrap() }' });
  await bench.install();
  const { own } = toolsFor(bench);
  const lookups = [own("uses", { name: "shelf" }), own("expand", { at: "src/lib.rs:16" })];
  bench.mock.script = [own("check", {}), own("test", {}), own("ready", {}), ...lookups, own("explain", { code: "E0308" })];
  await bench.run("codex exec go");
  assert.ok(!fs.existsSync(`${bench.dir}/ran`));
  assert.match(after(bench, 5), /Expected type did not match/);
});
