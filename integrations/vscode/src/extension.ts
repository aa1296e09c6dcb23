// Connects the editor's events and commands to the server. The manifest keeps all of it off in untrusted folders.

import * as vscode from "vscode";

import { ANALYZER_SECTION, hasAnalyzerExtension, offerCheckOnSaveOff } from "./analyzerExtension";
import { registerMcpServer } from "./mcp";
import { SECTION } from "./program";
import { Server } from "./server";
import { showStatus } from "./status";

let running: Server | undefined;
/** Messages about a failed start that the user has not answered. */
let openOffers = 0;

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
    if (openOffers > 0) {
      // An extension cannot close its own message. This moves it out of sight, to the list of notifications.
      openOffers = 0;
      void vscode.commands.executeCommand("notifications.hideToasts");
    }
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
    vscode.languages.registerCodeActionsProvider(
      { scheme: "file", pattern: "**/Cargo.{toml,lock}" },
      { provideCodeActions: (document, range) => server.fixesIn(document, range) },
      { providedCodeActionKinds: [vscode.CodeActionKind.QuickFix] },
    ),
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

async function offerWayOut(failure: string): Promise<void> {
  const [setPath, retry] = ["Set Path", "Retry"];
  openOffers += 1;
  const answer = await vscode.window.showErrorMessage(failure, setPath, retry);
  openOffers = Math.max(0, openOffers - 1);
  if (answer === setPath) {
    // In a remote window, the user's own settings have no entry for what belongs to a machine.
    const command = vscode.env.remoteName === undefined ? "openSettings" : "openRemoteSettings";
    await vscode.commands.executeCommand(`workbench.action.${command}`, { query: `${SECTION}.path` });
  } else if (answer === retry) {
    await vscode.commands.executeCommand("cargo-diag.restart");
  }
}
