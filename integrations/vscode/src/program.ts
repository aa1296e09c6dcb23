// Finds the cargo-diag program.

import { execFile } from "node:child_process";
import * as fs from "node:fs";
import * as os from "node:os";
import * as path from "node:path";
import { promisify } from "node:util";
import * as vscode from "vscode";

export const SECTION = "cargo-diag";
const VERSION_TIMEOUT_MS = 10_000;

export interface Program {
  command: string;
  /** What to add to its environment. */
  env: Record<string, string>;
}

/** Throws an error that is fit to show. */
export function findProgram(): Program {
  // An editor started from the desktop often lacks the shell's PATH, and with it cargo.
  const cargoBin = path.join(process.env.CARGO_HOME ?? path.join(os.homedir(), ".cargo"), "bin");
  const folders = [...(process.env.PATH?.split(path.delimiter) ?? []), cargoBin];
  const pathVariable = Object.keys(process.env).find((name) => name.toUpperCase() === "PATH") ?? "PATH";
  return { command: chosenCommand() ?? commandIn(folders), env: { [pathVariable]: folders.join(path.delimiter) } };
}

/** Another program would fail with words about a lost connection. Rejects with an error that is fit to show. */
export async function verifyProgram({ command }: Program): Promise<void> {
  const asking = promisify(execFile)(command, ["--version"], { timeout: VERSION_TIMEOUT_MS });
  asking.child.stdin?.end();
  const { stdout } = await asking.catch(() => ({ stdout: "" }));
  if (!stdout.startsWith(`${SECTION} `)) {
    throw new Error(`The setting cargo-diag.path must lead to cargo-diag, and ${command} does not answer as that.`);
  }
}

function chosenCommand(): string | undefined {
  const chosen = vscode.workspace.getConfiguration(SECTION).get<unknown>("path");
  if (typeof chosen !== "string" || chosen === "") {
    return undefined;
  }
  const command = chosen.replace(/^~(?=[/\\])/, () => os.homedir());
  if (!isProgram(command)) {
    throw new Error(`The setting cargo-diag.path is not the absolute path of a program: ${chosen}`);
  }
  return command;
}

function commandIn(folders: string[]): string {
  const name = process.platform === "win32" ? "cargo-diag.exe" : "cargo-diag";
  const command = folders.map((folder) => path.join(folder, name)).find(isProgram);
  if (command === undefined) {
    throw new Error("cargo-diag is not installed. Run `cargo install --locked --path .` in its checkout.");
  }
  return command;
}

/** A relative path does not count: it would let the open folder supply the program. */
function isProgram(file: string): boolean {
  try {
    fs.accessSync(file, fs.constants.X_OK);
    return path.isAbsolute(file) && fs.statSync(file).isFile();
  } catch {
    return false;
  }
}
