// The language client for one run of `cargo-diag lsp`.

import * as vscode from "vscode";
import { LanguageClient, type Middleware, type ProgressToken } from "vscode-languageclient/node";

import { ANALYZER_SECTION } from "./analyzerExtension";
import { cargoFiles } from "./cargoFiles";
import { type Program, SECTION } from "./program";

const PROGRESS_TITLE = "cargo diag";

export interface ClientOptions {
  program: Program;
  isBridge: boolean;
  log: vscode.LogOutputChannel;
  /** Gets what a check is doing, or nothing once it has ended. */
  onCheck: (token: ProgressToken, activity: string | undefined) => void;
}

export function createClient({ program, isBridge, log, onCheck }: ClientOptions): LanguageClient {
  const checks = new Set<ProgressToken>();
  const middleware: Middleware = {
    // The status item shows our checks. rust-analyzer's progress is left to the editor.
    handleWorkDoneProgress(token, progress, next) {
      if (progress.kind === "begin" && progress.title === PROGRESS_TITLE) {
        checks.add(token);
      }
      if (progress.kind !== "end" && checks.has(token)) {
        onCheck(token, progress.message ?? "checking");
        return;
      }
      if (checks.delete(token)) {
        onCheck(token, undefined);
      }
      next(token, progress);
    },
    workspace: {
      configuration: ({ items }) => items.map(({ section }) => settingsOf(section)),
    },
  };
  const client = new LanguageClient(
    SECTION,
    "cargo diag",
    {
      command: program.command,
      args: isBridge ? ["lsp", "--analyzer"] : ["lsp"],
      options: { env: { ...process.env, ...program.env } },
    },
    {
      documentSelector: [{ scheme: "file", language: "rust" }],
      // The first check and rust-analyzer's start both come before the server asks for settings.
      initializationOptions: { ...settingsOf(SECTION), [ANALYZER_SECTION]: settingsOf(ANALYZER_SECTION) },
      outputChannel: log,
      middleware,
    },
  );
  client.registerFeature(cargoFiles(client));
  return client;
}

function settingsOf(section: string | undefined): Record<string, unknown> {
  const settings = vscode.workspace.getConfiguration().get<Record<string, unknown>>(section ?? "") ?? {};
  // The server would hand `path`, like any key that it does not know, to rust-analyzer.
  return Object.fromEntries(Object.entries(settings).filter(([key]) => section !== SECTION || key !== "path"));
}
