import { test } from "node:test";

import { call, CHECKOUT, setUp, write } from "./support/bench.mjs";
import { assertWorksUnasked, UNUSED_MUT } from "./support/scenario.mjs";

test("edits, tools and one blocked stop", async () => {
  const bench = await setUp("gemini", "main", UNUSED_MUT);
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
  await assertWorksUnasked(bench, tools, play, { blocksStop: true });
});
