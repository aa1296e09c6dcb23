// A real VS Code with the extension installed: code-server on loopback, shown in headless Chromium.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import path from "node:path";
import readline from "node:readline";
import { chromium } from "playwright-core";

import { CHECKOUT, requiredPath, writeFile } from "./project.mjs";

const TIMEOUT_MS = 60_000;
const QUIET_SETTINGS = {
  "workbench.startupEditor": "none",
  "workbench.colorTheme": "Default Dark Modern",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "editor.minimap.enabled": false,
  "editor.scrollBeyondLastLine": false,
  "extensions.ignoreRecommendations": true,
  "files.autoSave": "off",
  "security.workspace.trust.startupPrompt": "never",
  "telemetry.telemetryLevel": "off",
};

export class Editor {
  /** @type {import("playwright-core").Page} */
  page;

  /** @param {import("./project.mjs").Project} project @param {object} userSettings */
  constructor(project, userSettings = {}) {
    this.project = project;
    this.program = requiredPath("CODE_SERVER");
    this.data = path.join(project.scratch, "editor");
    this.settingsFile = path.join(this.data, "User/settings.json");
    this.flags = ["--user-data-dir", this.data, "--extensions-dir", path.join(this.data, "extensions")];
    this.flags.push("--config", path.join(this.data, "config.yaml"));
    this.env = {
      ...project.env,
      // conda-forge's launcher takes Node.js from the PATH, and extensions start only with the one installed beside it.
      PATH: path.dirname(this.program) + path.delimiter + project.env.PATH,
      // Keeps the editor off the network.
      EXTENSIONS_GALLERY: "{}",
      // As if started from a terminal: otherwise a login shell replaces the PATH.
      VSCODE_CLI: "1",
    };
    writeFile(this.settingsFile, JSON.stringify({ ...QUIET_SETTINGS, ...userSettings }));
    this.install(path.join(CHECKOUT, "integrations/vscode/cargo-diag.vsix"));
  }

  /** @param {string} vsix */
  install(vsix) {
    execFileSync(this.program, [...this.flags, "--install-extension", vsix], { env: this.env, stdio: "pipe" });
  }

  /** @param {object} settings */
  setMachineSettings(settings) {
    writeFile(path.join(this.data, "Machine/settings.json"), JSON.stringify(settings));
  }

  /** Opens the crate's main.rs, until the test ends. @param {import("node:test").TestContext} test */
  async open(test, { isTrusted = true } = {}) {
    const browser = await chromium.launch({ executablePath: requiredPath("CHROMIUM"), args: ["--disable-gpu"] });
    test.after(() => this.screenshot(`end of ${test.name.replaceAll(/\W+/g, " ")}`).finally(() => browser.close()));
    const address = await this.#serve(test, isTrusted);
    this.page = await browser.newPage({ viewport: { width: 1100, height: 560 } });
    this.page.setDefaultTimeout(TIMEOUT_MS);
    const payload = JSON.stringify([["openFile", `vscode-remote://${new URL(address).host}${this.project.main}`]]);
    await this.page.goto(`${address}?${new URLSearchParams({ folder: this.project.dir, payload })}`);
    await this.page.locator(".view-line", { hasText: "total" }).first().waitFor();
  }

  async #serve(test, isTrusted) {
    const flags = [...this.flags, "--bind-addr", "127.0.0.1:0", "--auth", "none", "--disable-telemetry"];
    flags.push("--disable-update-check", ...(isTrusted ? ["--disable-workspace-trust"] : []));
    const server = spawn(this.program, flags, { env: this.env, detached: true, stdio: ["ignore", "pipe", "ignore"] });
    const exited = once(server, "exit");
    test.after(async () => {
      process.kill(-server.pid);
      await exited;
    });
    for await (const line of readline.createInterface(server.stdout)) {
      const address = /HTTP server listening on (\S+)/.exec(line)?.[1];
      if (address) {
        server.stdout.resume();
        return address;
      }
    }
    assert.fail("code-server ended before it listened");
  }

  /** @param {string} title As in the command palette. */
  async runCommand(title) {
    await this.page.keyboard.press("F1");
    await this.pick(title, `>${title}`);
  }

  /** By keyboard, since a resting pointer raises tooltips that cover the list. @param {string} text */
  async pick(text, typed = text) {
    const rows = this.page.locator(".quick-input-list .monaco-list-row", { hasText: text });
    // Typing before the list has opened would go to the one before it.
    if (typed === text) await rows.first().waitFor();
    await this.page.locator(".quick-input-box input").fill(typed);
    await rows.and(this.page.locator(".focused")).waitFor();
    await this.page.keyboard.press("Enter");
  }

  /** Selects the first `old` in the editor and types over it. @param {string} old @param {string} text */
  async replace(old, text) {
    await this.page.locator(".editor-instance .view-lines").click();
    await this.page.keyboard.press("Control+Home");
    await this.page.keyboard.press("Control+f");
    await this.page.locator(".editor-instance .find-widget .find-part textarea").fill(old);
    await this.page.locator(".editor-instance .currentFindMatch").waitFor();
    await this.page.keyboard.press("Escape");
    await this.page.keyboard.insertText(text);
  }

  /** Only if SCREENSHOTS names a folder. @param {string} name */
  async screenshot(name) {
    if (process.env.SCREENSHOTS) await this.page?.screenshot({ path: path.join(process.env.SCREENSHOTS, `${name}.png`) });
  }

  /** The status item, once it says this. @param {string} description */
  status(description) {
    return this.page.locator(`.statusbar-item[aria-label^="cargo diag: ${description}"]`);
  }
}
