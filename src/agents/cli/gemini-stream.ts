import { z } from "zod";
import type { CliCall, CliCommand } from "./adapter.js";
import { classify, hopelessRetry } from "./classify.js";
import type { Progress } from "./progress.js";

const EXIT = { login: 41, badInput: 42, badSettings: 52 };
const REFUSALS = ["tool_not_registered", "policy_violation"];

const failure = z.object({ type: z.string().optional(), message: z.string() });
const event = z.discriminatedUnion("type", [
  z.object({ type: z.literal("init"), session_id: z.string(), model: z.string().optional() }),
  z.object({ type: z.literal("message"), role: z.literal("assistant"), content: z.string() }),
  z.object({ type: z.literal("tool_use"), tool_name: z.string(), parameters: z.unknown().optional() }),
  z.object({ type: z.literal("tool_result"), output: z.string().optional(), error: failure.optional() }),
  z.object({ type: z.literal("error"), message: z.string() }),
  z.object({
    type: z.literal("result"),
    status: z.string(),
    error: failure.optional(),
    stats: z.object({ total_tokens: z.number(), input_tokens: z.number(), output_tokens: z.number() }).optional(),
  }),
]);

/** Reads Gemini CLI's `stream-json` output. */
export function geminiReader({ resumed }: CliCall, progress: Progress): Omit<CliCommand, "args" | "stdin"> {
  let lastError = "Gemini CLI reported an error and gave no reason.";
  let failed: string | undefined;

  function onMessage(message: unknown): void {
    const line = event.safeParse(message).data;
    switch (line?.type) {
      case "init":
        progress.model = line.model?.startsWith("auto") ? undefined : line.model;
        progress.began({ id: line.session_id });
        break;
      case "message":
        progress.saying(line.content);
        break;
      case "tool_use":
        progress.called(line.tool_name, line.parameters);
        progress.countTurn();
        break;
      case "tool_result":
        progress.returned(line.error?.message ?? line.output ?? "", line.error !== undefined);
        if (REFUSALS.includes(line.error?.type ?? "")) progress.denied(line.error?.message ?? "", "");
        break;
      case "error":
        lastError = line.message;
        progress.noticed(line.message);
        break;
      case "result":
        if (line.stats?.total_tokens) {
          // Thinking is billed as output, and shows only in the total.
          const { total_tokens, input_tokens } = line.stats;
          progress.usage = { inputTokens: input_tokens, outputTokens: total_tokens - input_tokens, costUsd: null };
        }
        if (line.status === "success") progress.conclude({ kind: "finished", report: progress.flush() });
        else {
          failed = line.error?.message ?? lastError;
          progress.awaitExit();
        }
        break;
      case undefined:
    }
  }

  return {
    onMessage,
    onStderrLine(line) {
      const retry = /^Attempt (\d+) failed(?: with status (\d+))?.*Retrying/.exec(line);
      if (!retry) return;
      const delayMs = Number(/Retrying after (\d+)ms/.exec(line)?.[1] ?? 0);
      const end = hopelessRetry({ message: line, status: Number(retry[2]) }, Number(retry[1]), delayMs);
      if (end) progress.abandon(end);
      else progress.noticed(line);
    },
    onExit({ end, stderr }) {
      const code = end.kind === "exited" ? end.code : undefined;
      // The exit code is the HTTP status, modulo 256.
      if (failed) progress.conclude(classify({ message: failed, status: code && code + 256 }));
      if (progress.conversation) return;
      const message = stderr.trim().split("\n").slice(-3).join(" ");
      if (code === EXIT.login) progress.conclude({ kind: "limited", cause: "login", message });
      if (code === EXIT.badSettings) progress.conclude({ kind: "misconfigured", message });
      if (code === EXIT.badInput && resumed) progress.conclude({ kind: "lost" });
    },
  };
}
