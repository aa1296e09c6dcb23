// A real Helix with a shipped languages.toml, in a terminal that tmux holds.

import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";

import { eventually } from "./eventually.mjs";
import { readText, requiredPath, writeFile } from "./project.mjs";

const CONFIGURATION = `
[editor]
# Every mark is written out under its line, so that the screen's text has them all.
inline-diagnostics = { cursor-line = "hint", other-lines = "hint", max-diagnostics = 20 }
auto-completion = false
statusline.right = ["workspace-diagnostics", "position"]
`;

export class Helix {
  /**
   * Opens the crate's main.rs, until the test ends.
   * @param {import("node:test").TestContext} test
   * @param {import("./project.mjs").Project} project
   * @param {"beside" | "bridge"} mode
   */
  constructor(test, project, mode) {
    const [config, cache] = [path.join(project.scratch, "config"), path.join(project.scratch, "cache")];
    writeFile(path.join(config, "helix/config.toml"), CONFIGURATION);
    writeFile(path.join(config, "helix/languages.toml"), readText(`integrations/helix/${mode}/languages.toml`));
    fs.symlinkSync(requiredPath("CARGO_DIAG_ANALYZER"), path.join(project.scratch, "bin/rust-analyzer"));
    this.socket = path.join(project.scratch, "tmux");
    this.env = { ...project.env, XDG_CONFIG_HOME: config, XDG_CACHE_HOME: cache };
    this.#tmux("new-session", "-d", "-x", "160", "-y", "40", "-c", project.dir, "hx", "src/main.rs");
    test.after(() => this.#tmux("kill-server"));
  }

  #tmux(...args) {
    return execFileSync("tmux", ["-u", "-f", "/dev/null", "-S", this.socket, ...args], { env: this.env, encoding: "utf8" });
  }

  /** Types text, or presses a key that tmux has a name for, such as `Enter`. @param {string[]} keys */
  press(...keys) {
    this.#tmux("send-keys", ...keys);
  }

  screen() {
    return this.#tmux("capture-pane", "-p");
  }

  /** @param {string} what @param {(screen: string) => unknown} condition */
  async until(what, condition) {
    await eventually(what, () => condition(this.screen())).catch((cause) => {
      throw new Error(`${cause.message}\n${this.screen()}`, { cause });
    });
  }

  /** @param {RegExp} pattern */
  shows(pattern) {
    return this.until(String(pattern), (screen) => pattern.test(screen));
  }

  /** Presses the keys again and again, for a request that finds nothing until a server has caught up. */
  pressUntil(keys, pattern) {
    return this.until(String(pattern), (screen) => {
      const isDone = pattern.test(screen);
      if (!isDone) this.press(...keys);
      return isDone;
    });
  }
}
