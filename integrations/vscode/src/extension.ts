// Connects the editor's events and commands to the server. The manifest keeps all of it off in untrusted folders.

import * as vscode from "vscode";

import { ANALYZER_SECTION, hasAnalyzerExtension, offerCheckOnSaveOff } from "./analyzerExtension";
import { registerMcpServer } from "./mcp";
import { SECTION } from "./program";
import { Server } from "./server";
import { showStatus } from "./status";
import { offerWayOut, withdrawOffer } from "./wayOut";

let running: Server | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const log = vscode.window.createOutputChannel("cargo diag", { log: true });
  const item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Left);
  item.name = "cargo diag";
  const mcpChanged = new vscode.EventEmitter<void>();
  const server = new Server(log, refreshStatus);
  running = server;

  function refreshStatus(): void {
    showStatus(item, server.status);
  }

  async function restart(): Promise<void> {
    mcpChanged.fire();
    try {
      await server.restart();
    } catch (error) {
      void offerWayOut((error as Error).message);
      return;
    }
    void withdrawOffer();
    if (!server.isBridge) {
      void offerCheckOnSaveOff(context.globalState);
    }
  }

  context.subscriptions.push(
    log,
    item,
    mcpChanged,
    ...registerMcpServer(mcpChanged.event),
    vscode.commands.registerCommand("cargo-diag.restart", restart),
    vscode.commands.registerCommand("cargo-diag.showLog", () => {
      log.show();
    }),
    vscode.languages.onDidChangeDiagnostics(refreshStatus),
    vscode.workspace.onDidChangeWorkspaceFolders(() => {
      mcpChanged.fire();
    }),
    // What the server was started with stays its default, so only a restart can unset a setting.
    vscode.workspace.onDidChangeConfiguration(async (change) => {
      if (change.affectsConfiguration(SECTION) || (server.isBridge && change.affectsConfiguration(ANALYZER_SECTION))) {
        await restart();
      }
    }),
    vscode.extensions.onDidChange(async () => {
      if (server.isBridge === hasAnalyzerExtension()) {
        await restart();
      }
    }),
  );
  refreshStatus();
  void restart();
}

export async function deactivate(): Promise<void> {
  await running?.stop();
}
