// One host with a fresh HOME, a crate in git and a scripted model, set up by its section of docs/agents.md.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";

import { startMock } from "./mock.mjs";
import { OFFLINE } from "./offline.mjs";

assert.deepEqual(Object.keys(os.networkInterfaces()), ["lo"], "start this through scripts/test-hosts");

export const CHECKOUT = path.resolve(import.meta.dirname, "../../..");
const TIMEOUT_MS = 300_000;
const HEADINGS = { claude: "Claude Code", codex: "Codex", gemini: "Gemini CLI", opencode: "opencode" };
const COMMIT = "git init -q && git add . && git -c user.name=test -c user.email=test@test.invalid commit -qm start";

export const LIB = `pub struct Item {
    pub name: &'static str,
    pub cents: u32,
}

impl Item {
    pub fn new(name: &'static str, cents: u32) -> Item {
        Item { name, cents }
    }
}

pub fn shelf() -> Vec<Item> {
    let tea = Item::new("tea", 250);
    let jam = Item::new("jam", 320);
    let oats = Item::new("oats", 180);
    vec![tea, jam, oats]
}

pub fn value(items: &[Item]) -> u32 {
    let total = items.iter().map(|item| item.cents).sum();
    total
}
`;

export function write(dir, files) {
  for (const [name, content] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(dir, name)), { recursive: true });
    fs.writeFileSync(path.join(dir, name), typeof content === "string" ? content : JSON.stringify(content));
  }
}

/** A step of the model's that calls one tool. */
export const call = (name, input = {}) => ({ calls: [{ name, input }] });

export async function setUp(host, name, source = LIB) {
  const { HOSTS_DIR, ...passed } = process.env;
  const root = path.join(HOSTS_DIR, "runs", `${host}-${name}`);
  const [home, dir] = [path.join(root, "home"), path.join(root, "crate")];
  fs.rmSync(root, { recursive: true, force: true });
  fs.mkdirSync(path.join(home, "tmp"), { recursive: true });
  const mock = await startMock();
  const offline = OFFLINE[host](mock.url);
  const env = { ...passed, HOME: home, TMPDIR: path.join(home, "tmp"), ...offline.env };
  write(home, offline.files);
  write(dir, {
    "Cargo.toml": '[package]\nname = "demo"\nversion = "0.1.0"\nedition = "2021"\n[workspace]\n',
    ".gitignore": "target\n",
    "src/lib.rs": source,
  });
  execFileSync("sh", ["-c", `cargo generate-lockfile -q --offline && ${COMMIT}`], { cwd: dir, env });

  /** Runs a command line that must succeed, and saves what the model has been sent. */
  async function run(line, cwd = dir) {
    const options = { cwd, env: { ...env, PWD: cwd }, detached: true, stdio: ["ignore", "pipe", "pipe"], timeout: TIMEOUT_MS };
    const child = spawn("sh", ["-c", line], options);
    let output = "";
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (data) => (output += data));
    const [status] = await once(child, "exit");
    endGroup(child.pid);
    write(root, { "turns.json": mock.turns, "output.txt": output });
    assert.equal(status, 0, `${line}\n${output}`);
    return output;
  }

  const { commands, files } = instructions(HEADINGS[host]);
  return {
    home,
    dir,
    mock,
    run,
    lib: path.join(dir, "src/lib.rs"),
    async install() {
      for (const line of commands) await run(line, CHECKOUT);
    },
    approve: () => files.forEach(({ file, text }) => addTo(path.join(home, file), text)),
  };
}

function endGroup(leader) {
  try {
    process.kill(-leader, "SIGKILL");
  } catch (error) {
    assert.equal(error.code, "ESRCH");
  }
}

/** A section's shell lines, and the snippets that it says to put in a file of the user's. */
function instructions(heading) {
  const page = fs.readFileSync(path.join(CHECKOUT, "docs/agents.md"), "utf8");
  const section = page.split(`\n## ${heading}\n`)[1].split("\n## ")[0];
  const commands = [...section.matchAll(/```sh\n(.*?)\n```/gs)].flatMap(([, lines]) => lines.split("\n"));
  const files = [...section.matchAll(/`~\/([^`]+)`:\n\n```\w+\n(.*?)```/gs)].map(([, file, text]) => ({ file, text }));
  assert.equal(section.match(/```\n/g).length, files.length + 1, "a snippet is not followed");
  return { commands, files };
}

function addTo(file, text) {
  const before = fs.existsSync(file) ? fs.readFileSync(file, "utf8") : "";
  const both = file.endsWith(".json") ? { ...JSON.parse(before || "{}"), ...JSON.parse(text) } : `${before}\n${text}`;
  write(path.dirname(file), { [path.basename(file)]: both });
}
