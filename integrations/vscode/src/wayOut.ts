// The message about a failed start. Only the last one is in sight, and only until a start works.

import * as vscode from "vscode";

import { SECTION } from "./program";

const [SET_PATH, RETRY] = ["Set Path", "Retry"];

/** The message that is in sight, as the answer that it waits for. */
let shown: Thenable<string | undefined> | undefined;

export async function offerWayOut(failure: string): Promise<void> {
  await withdrawOffer();
  const offer = vscode.window.showErrorMessage(failure, SET_PATH, RETRY);
  shown = offer;
  const answer = await offer;
  if (shown === offer) {
    shown = undefined;
  }
  if (answer === SET_PATH) {
    // In a remote window, the user's own settings have no entry for what belongs to a machine.
    const command = vscode.env.remoteName === undefined ? "openSettings" : "openRemoteSettings";
    await vscode.commands.executeCommand(`workbench.action.${command}`, { query: `${SECTION}.path` });
  } else if (answer === RETRY) {
    await vscode.commands.executeCommand("cargo-diag.restart");
  }
}

export async function withdrawOffer(): Promise<void> {
  if (shown !== undefined) {
    shown = undefined;
    // An extension cannot close its own message. This moves it out of sight, to the list of notifications.
    await vscode.commands.executeCommand("notifications.hideToasts");
  }
}
