// Gives opencode cargo-diag's tools, and speaks to its hook in the events that Claude Code has.

import { execFile } from "node:child_process";

const PROGRAM = "cargo-diag";
const TIMEOUT_MS = 120_000;

/**
 * @param {object} event
 * @returns {Promise<string | undefined>} What the model should hear.
 */
function askHook(event) {
  return new Promise((resolve) => {
    const hook = execFile(PROGRAM, ["hook", "--format", "text"], { timeout: TIMEOUT_MS }, (error, stdout) => {
      // A hook that fails must not fail the tool. A missing program shows as a failed MCP server.
      resolve(error || !stdout ? undefined : JSON.parse(stdout).hookSpecificOutput?.additionalContext);
    });
    hook.stdin?.on("error", () => {}).end(JSON.stringify(event));
  });
}

/** @param {{ directory: string }} context */
export async function CargoDiag({ directory }) {
  /** @type {Map<string, Promise<unknown>>} By session. */
  const starts = new Map();
  /** @param {string} session @param {string} name @param {object} details */
  const send = (session, name, details) => askHook({ hook_event_name: name, session_id: session, cwd: directory, ...details });

  return {
    /** @param {{ mcp?: Record<string, object> }} config */
    async config(config) {
      const server = { type: "local", command: [PROGRAM, "mcp", "--format", "text"], timeout: TIMEOUT_MS };
      config.mcp = { [PROGRAM]: server, ...config.mcp };
    },

    /** @param {{ sessionID: string }} call */
    async "tool.execute.before"({ sessionID }) {
      // What is wrong before the first tool runs is not the conversation's doing.
      if (!starts.has(sessionID)) starts.set(sessionID, send(sessionID, "SessionStart", { source: "resume" }));
      await starts.get(sessionID);
    },

    /** @param {{ tool: string, sessionID: string, args: object }} call @param {{ output?: unknown }} result */
    async "tool.execute.after"({ tool, sessionID, args }, result) {
      // The result of an MCP tool has no text to add to. The next tool that has one tells of its edits.
      if (typeof result?.output !== "string") return;
      const news = await send(sessionID, "PostToolUse", { tool_name: tool, tool_input: args });
      if (news) result.output += `\n\ncargo diag: ${news}`;
    },

    /** @param {{ event: { type: string, properties: { sessionID: string } } }} notice */
    async event({ event }) {
      if (event.type === "session.compacted") await send(event.properties.sessionID, "PostCompact", {});
    },
  };
}
