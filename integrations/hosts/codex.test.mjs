import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { call, setUp, write } from "./support/bench.mjs";
import { after, assertWorksUnasked, UNUSED_MUT } from "./support/scenario.mjs";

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

test("edits, tools and one blocked stop", async () => {
  const bench = await setUp("codex", "main", UNUSED_MUT);
  await bench.install();
  bench.approve();
  async function play(steps) {
    bench.mock.script = steps;
    await bench.run("codex exec -s workspace-write --dangerously-bypass-hook-trust go");
    return 0;
  }
  await assertWorksUnasked(bench, toolsFor(bench), play, { blocksStop: true });
});

test("no build script runs until the tools are approved", async () => {
  const bench = await setUp("codex", "approval");
  write(bench.dir, { "build.rs": 'fn main() { std::fs::write("ran", "").unwrap() }' });
  await bench.install();
  const { own } = toolsFor(bench);
  bench.mock.script = [own("check", {}), own("test", {}), own("ready", {}), own("explain", { code: "E0308" })];
  await bench.run("codex exec go");
  assert.ok(!fs.existsSync(`${bench.dir}/ran`));
  assert.match(after(bench, 3), /Expected type did not match/);
});
