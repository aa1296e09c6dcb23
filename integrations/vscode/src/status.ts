// The status bar item.

import * as vscode from "vscode";

/** The source of the mark that says that no check could be made. */
const TROUBLE_SOURCE = "cargo-diag";

export type Status =
  | { kind: "stopped"; reason: string }
  | { kind: "unchecked"; reason: string }
  | { kind: "idle" }
  | { kind: "checking"; activity: string }
  | { kind: "checked"; errors: number; warnings: number };

export function countMarks(marks: vscode.DiagnosticCollection | undefined): Status {
  const all = [...(marks ?? [])].flatMap(([, inFile]) => inFile);
  const trouble = all.find((mark) => mark.source === TROUBLE_SOURCE);
  if (trouble !== undefined) {
    return { kind: "unchecked", reason: trouble.message };
  }
  const count = (severity: vscode.DiagnosticSeverity): number => all.filter((mark) => mark.severity === severity).length;
  const { Error, Warning } = vscode.DiagnosticSeverity;
  return { kind: "checked", errors: count(Error), warnings: count(Warning) };
}

export function showStatus(item: vscode.StatusBarItem, status: Status): void {
  const [text, description, command] = wording(status);
  item.text = text;
  item.tooltip = description;
  item.accessibilityInformation = { label: `cargo diag: ${description}` };
  item.command = command;
  item.backgroundColor =
    "reason" in status ? new vscode.ThemeColor("statusBarItem.warningBackground") : undefined;
  item.show();
}

function wording(status: Status): [text: string, description: string, command: string] {
  switch (status.kind) {
    case "stopped":
      return ["$(circle-slash) cargo diag: not running", `${status.reason} (click to retry)`, "cargo-diag.restart"];
    case "unchecked":
      return ["$(circle-slash) cargo diag: nothing checked", status.reason, "workbench.actions.view.problems"];
    case "idle":
      return ["$(circle-slash) cargo diag: nothing checked", "no Cargo project has been checked yet", "cargo-diag.showLog"];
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
