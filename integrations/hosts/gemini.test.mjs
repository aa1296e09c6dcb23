import { test } from "node:test";

import { call, CHECKOUT, setUp, write } from "./support/bench.mjs";
import { assertRefactors, assertWorksUnasked, UNUSED_MUT, WITH_MACRO } from "./support/scenario.mjs";

async function gemini(name, source) {
  const bench = await setUp("gemini", name, source);
  write(bench.home, { ".gemini/trustedFolders.json": { [bench.dir]: "TRUST_FOLDER", [CHECKOUT]: "TRUST_FOLDER" } });
  await bench.install();
  bench.approve();
  const tools = {
    edit: (old_string, new_string) => call("replace", { file_path: bench.lib, old_string, new_string, instruction: "edit" }),
    shell: (command) => call("run_shell_command", { command }),
    own: (tool, input) => call(`mcp_cargo-diag_${tool}`, { ...input, wait_for_previous: true }),
  };
  async function play(steps) {
    bench.mock.script = steps;
    await bench.run("gemini -p go -m gemini-2.5-pro --approval-mode auto_edit --allowed-tools run_shell_command");
    return 0;
  }
  return { bench, tools, play };
}

test("edits, tools and one blocked stop", async () => {
  const { bench, tools, play } = await gemini("main", UNUSED_MUT);
  await assertWorksUnasked(bench, tools, play, { blocksStop: true });
});

test("uses, expand, rename and rewrite", async () => {
  const { bench, tools, play } = await gemini("uses", WITH_MACRO);
  await assertRefactors(bench, tools, play);
});
