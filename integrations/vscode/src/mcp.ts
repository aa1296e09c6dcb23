// Offers `cargo-diag mcp` to the editor's agents.

import * as vscode from "vscode";

import { findProgram, SECTION } from "./program";

interface Definition {
  cwd?: vscode.Uri;
}

/** The API that came with VS Code 1.101. Older versions and some forks lack it. */
interface McpHost {
  McpStdioServerDefinition?: new (
    label: string,
    command: string,
    args: string[],
    env: Record<string, string>,
  ) => Definition;
  lm?: {
    registerMcpServerDefinitionProvider?: (
      id: string,
      provider: { onDidChangeMcpServerDefinitions: vscode.Event<void>; provideMcpServerDefinitions(): Definition[] },
    ) => vscode.Disposable;
  };
}

export function registerMcpServer(onDidChange: vscode.Event<void>): vscode.Disposable[] {
  const { lm, McpStdioServerDefinition } = vscode as McpHost;
  if (lm?.registerMcpServerDefinitionProvider === undefined || McpStdioServerDefinition === undefined) {
    return [];
  }
  const provideMcpServerDefinitions = (): Definition[] => {
    const folders = (vscode.workspace.workspaceFolders ?? []).filter(({ uri }) => uri.scheme === "file");
    if (folders[0] === undefined) {
      return [];
    }
    try {
      const { command, env } = findProgram();
      const args = ["mcp", "--format", "text", ...folders.flatMap(({ uri }) => ["--workspace", uri.fsPath])];
      const definition = new McpStdioServerDefinition("cargo-diag", command, args, env);
      definition.cwd = folders[0].uri;
      return [definition];
    } catch {
      // The status item already says that the program is missing.
      return [];
    }
  };
  const provider = { onDidChangeMcpServerDefinitions: onDidChange, provideMcpServerDefinitions };
  return [lm.registerMcpServerDefinitionProvider(SECTION, provider)];
}
