// Gets along with the rust-analyzer extension.

import * as vscode from "vscode";

export const ANALYZER_SECTION = "rust-analyzer";
const HAS_OFFERED = "hasOfferedCheckOnSaveOff";

export function hasAnalyzerExtension(): boolean {
  return vscode.extensions.getExtension("rust-lang.rust-analyzer") !== undefined;
}

/** Asks once, whatever the answer. */
export async function offerCheckOnSaveOff(memory: vscode.Memento): Promise<void> {
  const settings = vscode.workspace.getConfiguration(ANALYZER_SECTION);
  if (settings.get("checkOnSave") === false || memory.get(HAS_OFFERED) === true) {
    return;
  }
  await memory.update(HAS_OFFERED, true);
  const turnOff = "Turn It Off";
  const answer = await vscode.window.showInformationMessage(
    "rust-analyzer runs cargo too, so each mark shows twice. Turn its checkOnSave off?",
    turnOff,
    "Keep It",
  );
  if (answer === turnOff) {
    const isSetInWorkspace = settings.inspect("checkOnSave")?.workspaceValue !== undefined;
    const { Workspace, Global } = vscode.ConfigurationTarget;
    await settings.update("checkOnSave", false, isSetInWorkspace ? Workspace : Global);
  }
}
