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
    throw new Error(`${command} does not answer as cargo-diag. Set cargo-diag.path to that program.`);
  }
}

function chosenCommand(): string | undefined {
  const chosen = vscode.workspace.getConfiguration(SECTION).get<unknown>("path");
  if (typeof chosen !== "string" || chosen === "") {
    return undefined;
  }
  const command = chosen.replace(/^~(?=[/\\])/, () => os.homedir());
  const flaw = flawOf(command);
  if (flaw !== undefined) {
    throw new Error(`The setting cargo-diag.path is wrong: ${flaw}: ${command}`);
  }
  return command;
}

function commandIn(folders: string[]): string {
  const name = process.platform === "win32" ? "cargo-diag.exe" : "cargo-diag";
  const command = folders.map((folder) => path.join(folder, name)).find((file) => flawOf(file) === undefined);
  if (command === undefined) {
    throw new Error("cargo-diag is not installed. Run `cargo install --locked --path .` in its checkout.");
  }
  return command;
}

/** Why a file cannot be run as the program. Nothing if it can. */
function flawOf(file: string): string | undefined {
  // A relative path would let the open folder supply the program.
  if (!path.isAbsolute(file)) {
    return "not an absolute path";
  }
  try {
    fs.accessSync(file, fs.constants.X_OK);
    return fs.statSync(file).isFile() ? undefined : "a folder, not a program";
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EACCES" ? "no permission to run it" : "no such file";
  }
}
