// The status bar item.

import * as vscode from "vscode";

export type Status =
  | { kind: "stopped"; reason: string }
  | { kind: "checking"; activity: string }
  | { kind: "checked"; errors: number; warnings: number };

export function countMarks(marks: vscode.DiagnosticCollection | undefined): Status {
  let [errors, warnings] = [0, 0];
  marks?.forEach((_, inFile) => {
    errors += inFile.filter((mark) => mark.severity === vscode.DiagnosticSeverity.Error).length;
    warnings += inFile.filter((mark) => mark.severity === vscode.DiagnosticSeverity.Warning).length;
  });
  return { kind: "checked", errors, warnings };
}

export function showStatus(item: vscode.StatusBarItem, status: Status): void {
  const [text, description, command] = wording(status);
  item.text = text;
  item.tooltip = description;
  item.accessibilityInformation = { label: `cargo diag: ${description}` };
  item.command = command;
  item.backgroundColor =
    status.kind === "stopped" ? new vscode.ThemeColor("statusBarItem.warningBackground") : undefined;
  item.show();
}

function wording(status: Status): [text: string, description: string, command: string] {
  switch (status.kind) {
    case "stopped":
      return ["$(circle-slash) cargo diag: not running", `${status.reason} (click to retry)`, "cargo-diag.restart"];
    case "checking":
      return ["$(sync~spin) cargo diag: checking", status.activity, "cargo-diag.showLog"];
    case "checked":
      return [
        `cargo diag $(error) ${status.errors} $(warning) ${status.warnings}`,
        `${counted(status.errors, "error")}, ${counted(status.warnings, "warning")}`,
        "workbench.actions.view.problems",
      ];
  }
}

function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}
