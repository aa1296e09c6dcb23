// Starts and stops the language server, and knows its status.

import type * as vscode from "vscode";
import { type LanguageClient, type ProgressToken, State } from "vscode-languageclient/node";

import { hasAnalyzerExtension } from "./analyzerExtension";
import { createClient } from "./client";
import { findProgram, verifyProgram } from "./program";
import { countMarks, type Status } from "./status";

export class Server {
  /** Whether the server runs rust-analyzer itself. */
  isBridge = !hasAnalyzerExtension();
  private client: LanguageClient | undefined;
  private failure: string | undefined;
  private readonly checks = new Map<ProgressToken, string>();
  /** Until a check has begun, the lack of marks says nothing about the code. */
  private hasBegunChecking = false;
  private lastStep: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly log: vscode.LogOutputChannel,
    private readonly onStatusChange: () => void,
  ) {}

  get status(): Status {
    if (this.failure !== undefined) {
      return { kind: "stopped", reason: this.failure };
    }
    if (this.client?.state !== State.Running) {
      return { kind: "checking", activity: "starting" };
    }
    if (!this.hasBegunChecking) {
      return { kind: "idle" };
    }
    const [activity] = this.checks.values();
    return activity === undefined ? countMarks(this.client.diagnostics) : { kind: "checking", activity };
  }

  /** Rejects with an error that is fit to show. */
  restart(): Promise<void> {
    this.isBridge = !hasAnalyzerExtension();
    return this.inTurn(async () => {
      await this.stopClient();
      try {
        await this.startClient();
      } catch (error) {
        this.failure = error instanceof Error ? error.message : String(error);
        throw new Error(this.failure, { cause: error });
      } finally {
        this.onStatusChange();
      }
    });
  }

  stop(): Promise<void> {
    return this.inTurn(() => this.stopClient());
  }

  /** Two restarts that overlapped would leave a server running that nothing owns. */
  private inTurn(step: () => Promise<void>): Promise<void> {
    const result = this.lastStep.then(step);
    this.lastStep = result.catch(() => undefined);
    return result;
  }

  private async startClient(): Promise<void> {
    const program = findProgram();
    await verifyProgram(program);
    this.log.info(`Starting ${program.command} ${this.isBridge ? "with its own" : "beside"} rust-analyzer`);
    const client = createClient({
      program,
      isBridge: this.isBridge,
      log: this.log,
      onCheck: (token, activity) => {
        if (activity === undefined) {
          this.checks.delete(token);
        } else {
          this.checks.set(token, activity);
          this.hasBegunChecking = true;
        }
        this.onStatusChange();
      },
    });
    this.client = client;
    client.onDidChangeState(({ newState }) => {
      if (this.client === client) {
        const isAlive = newState === State.Starting || newState === State.Running;
        this.failure = isAlive ? undefined : "The server has stopped.";
        this.checks.clear();
        this.hasBegunChecking = false;
        this.onStatusChange();
      }
    });
    await client.start();
  }

  private async stopClient(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    // A client that has crashed refuses to stop, which must not prevent the next start.
    await client?.dispose().catch((error: unknown) => {
      this.log.warn(`The server did not stop cleanly: ${String(error)}`);
    });
  }
}
