import assert from "node:assert/strict";
import { test } from "node:test";

import { call, CHECKOUT, setUp } from "./support/bench.mjs";
import { after, assertRefactors, assertWorksUnasked, BAD, count, GOOD, UNUSED_MUT, WITH_MACRO } from "./support/scenario.mjs";

const SERVER = "mcp__plugin_cargo-diag_cargo-diag";

async function claude(name, source) {
  const bench = await setUp("claude", name, source);
  await bench.install();
  const tools = {
    edit: (old_string, new_string) => call("Edit", { file_path: bench.lib, old_string, new_string }),
    shell: (command) => call("Bash", { command }),
    own: (tool, input) => call(`${SERVER}__${tool}`, input),
  };
  async function play(steps) {
    const opening = [call("Read", { file_path: bench.lib }), call("ToolSearch", { query: `select:${SERVER}__check,${SERVER}__fix,${SERVER}__uses,${SERVER}__expand,LSP` })];
    bench.mock.script = [...opening, ...steps];
    await bench.run("claude -p go --permission-mode acceptEdits --allowedTools Bash");
    return opening.length;
  }
  return { bench, tools, play };
}

/** All that came after a step besides the tools' results: the hook's and the language server's words, and the host's own. */
function unasked({ mock }, step) {
  const [before, now] = [step, step + 1].map((index) => mock.turns[index].body.messages);
  const added = now.slice(before.length).filter(({ role }) => role !== "assistant");
  const blocks = added.flatMap(({ content }) => (typeof content === "string" ? [{ text: content }] : content));
  const reminders = (result) => JSON.stringify(result).match(/<system-reminder>.*?<\/system-reminder>/g) ?? [];
  return blocks.flatMap((block) => block.text ?? reminders(block)).join("");
}

const refactoring = ({ edit }) => [
  edit("cents: u32) -> Item {\n        Item { name, cents }", "cents: u32, stock: u32) -> Item {\n        Item { name, cents, stock }"),
  edit("    pub cents: u32,\n", "    pub cents: u32,\n    pub stock: u32,\n"),
  edit("250)", "250, 1)"),
  edit("320)", "320, 2)"),
  edit("180)", "180, 3)"),
];

test("the plugin is valid", async () => {
  const bench = await setUp("claude", "validate");
  assert.match(await bench.run("claude plugin validate --strict integrations/claude-code", CHECKOUT), /Validation passed/);
});

test("edits, tools and one blocked stop", async () => {
  const { bench, tools, play } = await claude("main", UNUSED_MUT);
  bench.approve();
  await assertWorksUnasked(bench, tools, play, { blocksStop: true });
});

test("uses, expand, rename and rewrite", async () => {
  const { bench, tools, play } = await claude("uses", WITH_MACRO);
  bench.approve();
  await assertRefactors(bench, tools, play);
});

test("five edits in turn add at most 1,500 bytes", async (t) => {
  const { bench, tools, play } = await claude("refactoring");
  const linger = { ...tools.shell("true"), wait: 3000 };
  const first = await play([...refactoring(tools), linger]);
  const added = [0, 1, 2, 3, 4, 5].map((step) => unasked(bench, first + step));
  const bytes = Buffer.byteLength(added.join(""));
  t.diagnostic(`${bytes} bytes`);
  assert.ok(bytes <= 1500, added.join("\n"));
  assert.deepEqual([count(added.join(""), "E0061"), count(added.join(""), "E0560")], [1, 1]);
  assert.match(added[4], /the code compiles again/);
  assert.doesNotMatch(added[5], /hook|diagnostics/);
});

test("edits in one message are judged by their outcome", async () => {
  const { bench, tools, play } = await claude("batch");
  bench.approve();
  const together = (steps) => ({ calls: steps.flatMap(({ calls }) => calls) });
  const first = await play([together(refactoring(tools)), together([tools.edit(GOOD, BAD), tools.own("check", {})])]);
  assert.doesNotMatch(unasked(bench, first), /hook|diagnostics/);
  assert.equal(count(after(bench, first + 1), "E0308"), 1);
});

test("a subagent's stop is blocked for its error", async () => {
  const { bench, tools, play } = await claude("subagent");
  const delegates = call("Agent", { description: "edit", prompt: "Edit it.", subagent_type: "general-purpose", run_in_background: false });
  const reads = call("Read", { file_path: bench.lib });
  const first = await play([delegates, reads, tools.edit(GOOD, BAD), { text: "Edited." }, tools.edit(BAD, GOOD), { text: "Mended." }]);
  assert.match(after(bench, first + 3), /The Rust code does not compile/);
  assert.match(after(bench, first + 4), /the code compiles again/);
});

test("a running subagent's error blocks no stop of the main agent", async () => {
  const { bench, tools, play } = await claude("background");
  const edited = Promise.withResolvers();
  const mends = () => (edited.resolve({ text: "Waiting." }), { ...tools.edit(BAD, GOOD), wait: 8000 });
  const subagent = [call("Read", { file_path: bench.lib }), tools.edit(GOOD, BAD), mends];
  const main = [edited.promise];
  const isSubagents = (body) => JSON.stringify(body.messages[0]).includes("Edit it.");
  function next(body) {
    bench.mock.script.unshift(next);
    const step = (isSubagents(body) ? subagent : main).shift() ?? { text: "Done." };
    return typeof step === "function" ? step() : step;
  }
  await play([call("Agent", { description: "edit", prompt: "Edit it.", subagent_type: "general-purpose", run_in_background: true }), next]);
  const bodies = bench.mock.turns.map(({ body }) => body);
  assert.match(JSON.stringify(bodies.filter(isSubagents)), /E0308/);
  assert.doesNotMatch(JSON.stringify(bodies), /does not compile/);
});

test("the language server finds references and repeats no error", async () => {
  const { bench, tools, play } = await claude("navigation");
  const references = call("LSP", { operation: "findReferences", filePath: bench.lib, line: 7, character: 12 });
  const isFound = (body) => /Found 4 references/.test(JSON.stringify(body.messages.at(-1)));
  const untilFound = (body) => (isFound(body) ? tools.edit(BAD, GOOD) : (bench.mock.script.unshift(untilFound), { ...references, wait: 3000 }));
  await play([tools.edit(GOOD, BAD), untilFound, { ...tools.shell("true"), wait: 3000 }]);
  const conversation = JSON.stringify(bench.mock.turns.at(-1).body.messages);
  assert.match(conversation, /Found 4 references/);
  assert.equal(count(conversation, "E0308"), 1);
});
