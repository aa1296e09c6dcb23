// Drives the server with the official TypeScript SDK: its first major version, and its second,
// which also speaks the protocol version that has no handshake.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, before, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { pathToFileURL } from "node:url";

import * as second from "@modelcontextprotocol/client";
import * as secondStdio from "@modelcontextprotocol/client/stdio";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ListRootsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const command = process.env.CARGO_DIAG_BIN;
assert.ok(command, "set CARGO_DIAG_BIN, or run scripts/test");
const TOKEN = "a-token-for-this-test";
const identity = { name: "test", version: "1" };
const authorized = { Authorization: `Bearer ${TOKEN}` };
const cwd = mkdtempSync(join(tmpdir(), "diag-sdk-"));
const stdio = { command, args: ["mcp"], cwd, env: process.env };
let server, url;

before(async () => {
  for (const part of ["Cargo.toml", "src"]) {
    cpSync(new URL(`../../fixtures/demo/${part}`, import.meta.url), join(cwd, part), { recursive: true });
  }
  server = spawn(command, ["mcp", "--http", "127.0.0.1:0"], { cwd, env: { ...process.env, CARGO_DIAG_TOKEN: TOKEN } });
  let said = "";
  while (!said.endsWith("\n")) said += (await once(server.stderr, "data"))[0];
  url = new URL(said.match(/http:\S+/)[0]);
});

after(() => {
  server.kill();
  rmSync(cwd, { recursive: true });
});

async function exercise(client, transport, call) {
  // A kept failure would answer without any progress.
  appendFileSync(join(cwd, "src/lib.rs"), "// edited\n");
  await client.connect(transport);
  try {
    const { tools } = await client.listTools();
    assert.deepEqual(tools.map((tool) => tool.name), ["check", "fix", "test", "ready", "uses", "expand", "explain", "workspace"]);
    const progress = [];
    const result = await call({ name: "check", arguments: {} }, { onprogress: ({ message }) => progress.push(message) });
    assert.equal(result.isError, true);
    const [record] = JSON.parse(result.content[0].text).diagnostics;
    assert.deepEqual([record.code, record.count], ["E0061", 4]);
    assert.ok(progress.includes("checking demo"), String(progress));
    assert.match((await call({ name: "explain", arguments: { code: "E0061" } })).content[0].text, /number of arguments/);
    const full = await call({ name: "explain", arguments: { code: "Vec::retain", full: true } });
    assert.match(full.content[0].text, /# Examples[^]*vec\.retain\(/);
    return client.getNegotiatedProtocolVersion?.();
  } finally {
    await client.close();
  }
}

for (const over of ["stdio", "HTTP"]) {
  const options = { requestInit: { headers: authorized } };

  test(`the initialize handshake over ${over}`, async () => {
    const client = new Client(identity);
    const transport = over === "stdio" ? new StdioClientTransport(stdio) : new StreamableHTTPClientTransport(url, options);
    await exercise(client, transport, (params, how) => client.callTool(params, undefined, how));
  });

  test(`no handshake over ${over}`, async () => {
    const client = new second.Client(identity, { versionNegotiation: { mode: { pin: "2026-07-28" } } });
    const transport =
      over === "stdio" ? new secondStdio.StdioClientTransport(stdio) : new second.StreamableHTTPClientTransport(url, options);
    assert.equal(await exercise(client, transport, (params, how) => client.callTool(params, how)), "2026-07-28");
  });
}

for (const hasProgress of [true, false]) {
  test(`a cancel over HTTP ends a hanging test, ${hasProgress ? "with" : "without"} progress`, async () => {
    const [path, started] = [join(cwd, `hangs-${hasProgress}`), join(cwd, `started-${hasProgress}`)];
    mkdirSync(join(path, "src"), { recursive: true });
    writeFileSync(join(path, "Cargo.toml"), '[package]\nname = "hangs"\nedition = "2021"\n[workspace]\n');
    const body = `std::fs::write(${JSON.stringify(started)}, std::process::id().to_string()).unwrap(); loop { std::thread::park() }`;
    writeFileSync(join(path, "src/lib.rs"), `#[test] fn hangs() { ${body} }`);
    const client = new Client(identity);
    await client.connect(new StreamableHTTPClientTransport(url, { requestInit: { headers: authorized } }));
    const cancel = new AbortController();
    const how = { signal: cancel.signal, onprogress: hasProgress ? () => {} : undefined };
    const call = client.callTool({ name: "test", arguments: { path } }, undefined, how);
    const read = (file) => (existsSync(file) ? readFileSync(file, "utf8") : "");
    await eventually(() => read(started));
    cancel.abort();
    await assert.rejects(call);
    await eventually(() => !existsSync(`/proc/${read(started)}/exe`));
    await client.close();
  });
}

test("a client's roots are allowed while it lists them, and do not widen --workspace", async (t) => {
  const other = mkdtempSync(join(tmpdir(), "diag root "));
  t.after(() => rmSync(other, { recursive: true }));
  for (const part of ["Cargo.toml", "src"]) cpSync(join(cwd, part), join(other, part), { recursive: true });
  for (const [args, expected] of [[[], /E0061/], [["--workspace", cwd], /outside/]]) {
    let roots = [{ uri: "file:///no/such/folder" }, { uri: pathToFileURL(other).href }];
    const client = new Client(identity, { capabilities: { roots: {} } });
    client.setRequestHandler(ListRootsRequestSchema, () => ({ roots }));
    await client.connect(new StdioClientTransport({ ...stdio, args: ["mcp", "--wait", "55", ...args] }));
    t.after(() => client.close());
    const check = async () => (await client.callTool({ name: "check", arguments: { path: other } })).content[0].text;
    assert.match(await check(), expected);
    roots = [];
    assert.match(await check(), /outside/);
  }
});

// The SDKs send no batches, though version 2025-03-26 lets a client do so.
const BATCH = JSON.stringify([
  { jsonrpc: "2.0", id: "a", method: "tools/list" },
  { jsonrpc: "2.0", method: "notifications/roots/list_changed" },
  { jsonrpc: "2.0", id: 2, method: "tools/call", params: { name: "explain", arguments: { code: "E0061" } } },
]);

function assertBatchAnswer(responses) {
  assert.equal(responses.length, 2);
  assert.equal(responses.find(({ id }) => id === "a").result.tools[0].name, "check");
  assert.match(responses.find(({ id }) => id === 2).result.content[0].text, /number of arguments/);
}

test("a batch over stdio gets one answer", async (t) => {
  const child = spawn(command, ["mcp"], { cwd });
  t.after(() => child.kill());
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const params = { protocolVersion: "2025-03-26", capabilities: {}, clientInfo: identity };
  child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: 0, method: "initialize", params })}\n`);
  await lines.next();
  child.stdin.write(`{"jsonrpc":"2.0","method":"notifications/initialized"}\n${BATCH}\n`);
  assertBatchAnswer(JSON.parse((await lines.next()).value));
});

test("a batch over HTTP gets one answer", async () => {
  const headers = { ...authorized, "Content-Type": "application/json", Accept: "application/json, text/event-stream" };
  assertBatchAnswer(await (await fetch(url, { method: "POST", headers, body: BATCH })).json());
});

async function eventually(holds) {
  for (let tries = 0; !holds(); tries++) {
    assert.ok(tries < 1200, `never held: ${holds}`);
    await setTimeout(50);
  }
}

async function statusOf(headers) {
  const all = { "Content-Type": "application/json", Accept: "application/json, text/event-stream", ...headers };
  const sent = request(url, { method: "POST", headers: all, agent: false });
  sent.on("error", () => {});
  sent.end(JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/list" }));
  const [response] = await once(sent, "response");
  response.resume();
  return response.statusCode;
}

test("HTTP refuses a missing or wrong token, and a foreign Host or Origin", async () => {
  assert.equal(await statusOf(authorized), 200);
  assert.equal(await statusOf({ ...authorized, Origin: "http://localhost:3000" }), 200);
  assert.equal(await statusOf({}), 401);
  assert.equal(await statusOf({ Authorization: `Bearer ${TOKEN}x` }), 401);
  assert.equal(await statusOf({ ...authorized, Host: "other.invalid" }), 403);
  for (const Origin of ["http://other.invalid", "http://localhost.other.invalid", "null"]) {
    assert.equal(await statusOf({ ...authorized, Origin }), 403);
  }
});
