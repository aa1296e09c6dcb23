import { test } from "node:test";

import { call, setUp } from "./support/bench.mjs";
import { assertWorksUnasked, UNUSED_MUT } from "./support/scenario.mjs";

test("edits and tools", async () => {
  const bench = await setUp("opencode", "main", UNUSED_MUT);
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
  await assertWorksUnasked(bench, tools, play, { blocksStop: false });
});
