// Stands in for a host: starts a configured command on a broken crate, and asserts that it reports the error.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import readline from "node:readline";

import { brokenProject } from "./project.mjs";

const TIMEOUT_MS = 120_000;

/** @typedef {{ command: string, args: string[] }} Launch */

/** @param {object} object @param {string[]} required @param {string[]} optional */
export function assertKeys(object, required, optional = []) {
  const keys = Object.keys(object).filter((key) => !optional.includes(key));
  assert.deepEqual(keys.sort(), required.toSorted());
}

/** @param {Launch} launch @param {import("./project.mjs").Project} project */
async function withServer({ command, args }, project, talk) {
  const expanded = args.map((arg) => arg.replace("${workspaceFolder}", project.dir));
  // A host that is told the folder need not start the server in it.
  const cwd = args.includes("${workspaceFolder}") ? project.scratch : project.dir;
  const options = { cwd, env: project.env, stdio: ["pipe", "pipe", "inherit"], timeout: TIMEOUT_MS };
  const server = spawn(command, expanded, options);
  const exited = once(server, "exit");
  try {
    await talk(server);
  } finally {
    server.stdin.end();
    await exited;
  }
}

async function firstOf(messages, isWanted) {
  for (;;) {
    const { value, done } = await messages.next();
    assert.ok(!done, "the server ended before it answered");
    if (isWanted(value)) return value;
  }
}

async function* mcpMessages(stream) {
  for await (const line of readline.createInterface(stream)) yield JSON.parse(line);
}

/** @param {Launch} launch */
export async function assertServesMcp(launch) {
  await withServer(launch, brokenProject(), async (server) => {
    const messages = mcpMessages(server.stdout);
    const send = (message) => server.stdin.write(JSON.stringify({ jsonrpc: "2.0", ...message }) + "\n");
    const clientInfo = { name: "test", version: "0" };
    send({ id: 1, method: "initialize", params: { protocolVersion: "2025-06-18", capabilities: {}, clientInfo } });
    assert.equal((await firstOf(messages, ({ id }) => id === 1)).result.serverInfo.name, "cargo-diag");
    send({ method: "notifications/initialized" });
    send({ id: 2, method: "tools/call", params: { name: "check", arguments: {} } });
    const { result } = await firstOf(messages, ({ id }) => id === 2);
    assert.match(result.content[0].text, /^E0384 |"code":"E0384"/m);
  });
}
