import { test } from "node:test";

import { call, setUp } from "./support/bench.mjs";
import { assertRefactors, assertWorksUnasked, UNUSED_MUT, WITH_MACRO } from "./support/scenario.mjs";

async function opencode(name, source) {
  const bench = await setUp("opencode", name, source);
  await bench.install();
  const tools = {
    edit: (oldString, newString) => call("edit", { filePath: bench.lib, oldString, newString }),
    shell: (command) => call("bash", { command, description: "a command" }),
    own: (tool, input) => call(`cargo-diag_${tool}`, input),
  };
  async function play(steps) {
    bench.mock.script = [call("read", { filePath: bench.lib }), ...steps];
    await bench.run("opencode run -m anthropic/claude-sonnet-4-5 go");
    return 1;
  }
  return { bench, tools, play };
}

test("edits and tools", async () => {
  const { bench, tools, play } = await opencode("main", UNUSED_MUT);
  await assertWorksUnasked(bench, tools, play, { blocksStop: false });
});

test("uses, expand, rename and rewrite", async () => {
  const { bench, tools, play } = await opencode("uses", WITH_MACRO);
  await assertRefactors(bench, tools, play);
});
