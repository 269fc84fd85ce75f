import { z } from "zod";
import type { CliCall, CliCommand } from "./adapter.js";
import { type CliError, classify, hopelessRetry } from "./classify.js";
import type { Progress } from "./progress.js";

const item = z.discriminatedUnion("type", [
  z.object({ type: z.literal("agent_message"), text: z.string() }),
  z.object({ type: z.literal("error"), message: z.string() }),
  z.object({
    type: z.literal("command_execution"),
    command: z.string(),
    aggregated_output: z.string(),
    status: z.string(),
  }),
  z.object({ type: z.literal("file_change"), changes: z.array(z.unknown()), status: z.string() }),
  z.object({
    type: z.literal("mcp_tool_call"),
    tool: z.string(),
    arguments: z.unknown().optional(),
    result: z.object({ content: z.array(z.object({ type: z.string(), text: z.string().optional() })) }).nullish(),
    error: z.object({ message: z.string() }).nullish(),
    status: z.string(),
  }),
]);

const event = z.discriminatedUnion("type", [
  z.object({ type: z.literal("thread.started"), thread_id: z.string() }),
  z.object({ type: z.literal("item.started"), item }),
  z.object({ type: z.literal("item.completed"), item }),
  z.object({ type: z.literal("error"), message: z.string() }),
  z.object({ type: z.literal("turn.failed"), error: z.object({ message: z.string() }) }),
  z.object({
    type: z.literal("turn.completed"),
    usage: z.object({ input_tokens: z.number(), output_tokens: z.number() }).optional(),
  }),
]);

type Item = z.output<typeof item>;

/** Reads the output of `codex exec --json`. */
export function codexReader({ resumed }: CliCall, progress: Progress): Omit<CliCommand, "args" | "stdin"> {
  let report = "";

  function started(step: Item): void {
    if (step.type === "command_execution") progress.called("shell", step.command);
    else if (step.type === "file_change") progress.called("apply_patch", step.changes);
    else if (step.type === "mcp_tool_call") progress.called(step.tool, step.arguments);
    else return;
    report = "";
    progress.countTurn();
  }

  function completed(step: Item): void {
    if (step.type === "agent_message") {
      report = step.text;
      progress.said(step.text);
    } else if (step.type === "error") progress.noticed(step.message);
    else progress.returned(outputOf(step), step.status !== "completed");
  }

  function onMessage(message: unknown): void {
    const line = event.safeParse(message).data;
    switch (line?.type) {
      case "thread.started":
        // Codex answers some unknown ids by starting a new thread, which would get only the short prompt.
        if (resumed && resumed.id !== line.thread_id) progress.abandon({ kind: "lost" });
        else progress.began(resumed ?? { id: line.thread_id });
        break;
      case "item.started":
        started(line.item);
        break;
      case "item.completed":
        completed(line.item);
        break;
      case "error": {
        const attempt = /^Reconnecting\W+(\d+)/.exec(line.message)?.[1];
        const end = attempt && hopelessRetry(errorOf(line.message), Number(attempt));
        if (end) progress.abandon(end);
        else progress.noticed(line.message);
        break;
      }
      case "turn.failed":
        progress.conclude(classify(errorOf(line.error.message)));
        break;
      case "turn.completed":
        if (line.usage?.input_tokens) {
          const { input_tokens: inputTokens, output_tokens: outputTokens } = line.usage;
          progress.usage = progress.addedBy({ inputTokens, outputTokens, costUsd: null });
        }
        progress.conclude({ kind: "finished", report });
        break;
      case undefined:
    }
  }

  return {
    onMessage,
    onStderrLine(line) {
      // A refused call leaves no event in the stream.
      const refusal = /codex_core::tools::router: error=((?:patch rejected|unsupported call).*)/.exec(line)?.[1];
      if (refusal) progress.denied(refusal, "");
    },
    onExit({ end, stderr }) {
      if (progress.conversation || end.kind !== "exited") return;
      if (resumed) progress.conclude({ kind: "lost" });
      else if (/Error loading config/i.test(stderr))
        progress.conclude({ kind: "misconfigured", message: stderr.trim() });
    },
  };
}

function outputOf(step: Extract<Item, { status: string }>): string {
  if (step.type === "command_execution") return step.aggregated_output;
  if (step.type === "file_change") return step.status;
  return step.error?.message ?? (step.result?.content ?? []).map(({ text, type }) => text ?? `[${type}]`).join("\n");
}

function errorOf(message: string): CliError {
  return { message, status: Number(/\bstatus:? (\d{3})\b/.exec(message)?.[1]) };
}
