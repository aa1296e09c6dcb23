// The status bar item.

import * as vscode from "vscode";

/** The source of the marks that say that no check could be made, or that the editor's settings were refused. */
const TROUBLE_SOURCE = "cargo-diag";
const REFUSAL_START = "the settings are ignored";

interface Counts {
  errors: number;
  warnings: number;
}

export type Status =
  | { kind: "stopped"; reason: string }
  | { kind: "unchecked"; reason: string }
  | { kind: "idle" }
  | { kind: "checking"; activity: string }
  | { kind: "refused"; reason: string; counts: Counts }
  | { kind: "checked"; counts: Counts };

export function countMarks(marks: vscode.DiagnosticCollection | undefined): Status {
  const all = [...(marks ?? [])].flatMap(([, inFile]) => inFile);
  const troubles = all.filter((mark) => mark.source === TROUBLE_SOURCE).map((mark) => mark.message);
  const failure = troubles.find((message) => !message.startsWith(REFUSAL_START));
  if (failure !== undefined) {
    return { kind: "unchecked", reason: failure };
  }
  const count = (severity: vscode.DiagnosticSeverity): number => all.filter((mark) => mark.severity === severity).length;
  const { Error, Warning } = vscode.DiagnosticSeverity;
  const counts = { errors: count(Error), warnings: count(Warning) };
  const [refusal] = troubles;
  return refusal === undefined ? { kind: "checked", counts } : { kind: "refused", reason: refusal, counts };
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
    case "refused":
      return [`cargo diag: settings ignored ${withIcons(status.counts)}`, status.reason, "workbench.actions.view.problems"];
    case "checked":
      return [
        `cargo diag ${withIcons(status.counts)}`,
        `${counted(status.counts.errors, "error")}, ${counted(status.counts.warnings, "warning")}`,
        "workbench.actions.view.problems",
      ];
  }
}

function withIcons({ errors, warnings }: Counts): string {
  return `$(error) ${errors} $(warning) ${warnings}`;
}

function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}
