// A real VS Code with the extension installed: code-server on loopback, shown in headless Chromium.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import readline from "node:readline";
import { chromium } from "playwright-core";

import { eventually, TIMEOUT_MS } from "./eventually.mjs";
import { CHECKOUT, requiredPath, writeFile } from "./project.mjs";

export const ONE_ERROR = "1 error, 0 warnings";
export const CLEAN = "0 errors, 0 warnings";

const QUIET_SETTINGS = {
  "workbench.startupEditor": "none",
  "workbench.colorTheme": "Dark Modern",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "editor.minimap.enabled": false,
  "editor.scrollBeyondLastLine": false,
  "extensions.ignoreRecommendations": true,
  "files.autoSave": "off",
  "security.workspace.trust.startupPrompt": "never",
  "telemetry.telemetryLevel": "off",
};

/** An empty extension with the id of rust-analyzer's, and its one setting that matters here. */
export function analyzerStandIn(project) {
  const cwd = path.join(project.scratch, "stand-in");
  const properties = { "rust-analyzer.checkOnSave": { type: "boolean", default: true } };
  const manifest = { publisher: "rust-lang", name: "rust-analyzer", version: "0.0.1", engines: { vscode: "^1.91.0" } };
  const details = { extensionKind: ["workspace"], contributes: { configuration: { properties } } };
  writeFile(path.join(cwd, "package.json"), JSON.stringify({ ...manifest, ...details }));
  const vsce = path.join(CHECKOUT, "integrations/vscode/node_modules/.bin/vsce");
  const flags = ["--no-dependencies", "--allow-missing-repository", "--skip-license", "--out", "stand-in.vsix"];
  execFileSync(vsce, ["package", ...flags], { cwd, stdio: "pipe" });
  return path.join(cwd, "stand-in.vsix");
}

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

  /**
   * Opens the crate's main.rs, until the test ends. The window has the crate's folder, or those of a `workspace` file.
   * @param {import("node:test").TestContext} test
   */
  async open(test, { isTrusted = true, workspace = undefined } = {}) {
    const browser = await chromium.launch({ executablePath: requiredPath("CHROMIUM"), args: ["--disable-gpu"] });
    test.after(() => this.screenshot(`end of ${test.name.replaceAll(/\W+/g, " ")}`).finally(() => browser.close()));
    const address = await this.#serve(test, isTrusted);
    this.page = await browser.newPage({ viewport: { width: 1100, height: 560 } });
    this.page.setDefaultTimeout(TIMEOUT_MS);
    const payload = JSON.stringify([["openFile", `vscode-remote://${new URL(address).host}${this.project.main}`]]);
    const place = workspace ? { workspace } : { folder: this.project.dir };
    await this.page.goto(`${address}?${new URLSearchParams({ ...place, payload })}`);
    await this.line("total").first().waitFor();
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

  /** @param {string} file From the top of the crate. @param {string | RegExp} text On one of its first lines. */
  async openFile(file, text) {
    await this.page.keyboard.press("F1");
    await this.pick(path.basename(file), path.join(this.project.dir, file));
    await this.line(text).first().waitFor();
  }

  /** Lists the fixes at the cursor until this one is the first, and returns its row. @param {string} title */
  async listFixes(title) {
    const row = this.page.locator(".action-widget .focused", { hasText: title });
    // The text can show before the editor takes keys.
    await eventually(`the fix is offered: ${title}`, async () => {
      await this.page.keyboard.press("Control+.");
      const isListed = await row.waitFor({ timeout: 5000 }).then(() => true, () => false);
      if (!isListed) await this.page.keyboard.press("Escape");
      return isListed;
    });
    return row;
  }

  /** Selects the first `old` in the editor and types over it. @param {string} old @param {string} text */
  async replace(old, text) {
    await this.page.locator(".editor-instance .view-lines").click();
    await this.page.keyboard.press("Control+Home");
    await this.page.keyboard.press("Control+f");
    await this.page.locator(".editor-instance .find-widget .find-part textarea").fill(old);
    await this.page.locator(".editor-instance .currentFindMatch").waitFor();
    // Escape would close a pop-up message first.
    await this.page.locator(".editor-instance .find-widget .codicon-widget-close").click();
    await this.page.keyboard.insertText(text);
  }

  /** Only if SCREENSHOTS names a folder. @param {string} name */
  async screenshot(name) {
    if (process.env.SCREENSHOTS) await this.page?.screenshot({ path: path.join(process.env.SCREENSHOTS, `${name}.png`) });
  }

  /** What **cargo diag: Show Log** shows. */
  log() {
    const logs = path.join(this.data, "logs");
    const file = fs.readdirSync(logs, { recursive: true }).find((name) => path.basename(name) === "cargo diag.log");
    return fs.readFileSync(path.join(logs, file), "utf8");
  }

  /** A line in view. Its spaces are not plain ones, so match them with `\s`. @param {string | RegExp} text */
  line(text) {
    return this.page.locator(".editor-instance .view-line", { hasText: text });
  }

  /** A row of the Problems panel. @param {string | RegExp} text */
  problem(text) {
    return this.page.locator(".markers-panel .monaco-list-row", { hasText: text });
  }

  /** On its message, since the middle of the row may be a link. @param {string | RegExp} text */
  async goToProblem(text) {
    await this.problem(text).locator(".marker-message").first().dblclick();
  }

  /** The pop-up messages in sight. */
  messages() {
    return this.page.locator(".notifications-toasts.visible .notification-list-item-message");
  }

  /** The status item, once it says this. @param {string} description */
  status(description) {
    return this.page.locator(`.statusbar-item[aria-label^="cargo diag: ${description}"]`);
  }
}
