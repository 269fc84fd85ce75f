import { z } from "zod";
import type { CliCall } from "./adapter.js";
import { classify, hopelessRetry } from "./classify.js";
import { type CliEnd, outOfTurns, type Progress } from "./progress.js";

const tokens = z
  .object({
    input_tokens: z.number(),
    cache_creation_input_tokens: z.number().nullish(),
    cache_read_input_tokens: z.number().nullish(),
    output_tokens: z.number(),
  })
  .transform((usage) => ({
    inputTokens: usage.input_tokens + (usage.cache_creation_input_tokens ?? 0) + (usage.cache_read_input_tokens ?? 0),
    outputTokens: usage.output_tokens,
  }));

const block = z.object({
  type: z.string(),
  text: z.string().optional(),
  name: z.string().optional(),
  input: z.unknown().optional(),
  content: z.union([z.string(), z.array(z.object({ type: z.string(), text: z.string().optional() }))]).optional(),
  is_error: z.boolean().optional(),
});

const result = z.object({
  type: z.literal("result"),
  subtype: z.string(),
  is_error: z.boolean(),
  result: z.string().optional(),
  structured_output: z.unknown().optional(),
  errors: z.array(z.string()).default([]),
  api_error_status: z.number().nullish(),
  total_cost_usd: z.number().nullish(),
  usage: tokens.optional(),
  permission_denials: z.array(z.object({ tool_name: z.string(), tool_input: z.unknown().optional() })).default([]),
});

const event = z.union([
  z.object({
    type: z.literal("system"),
    subtype: z.literal("init"),
    session_id: z.string(),
    model: z.string().optional(),
  }),
  z.object({
    type: z.literal("system"),
    subtype: z.literal("api_retry"),
    attempt: z.number(),
    retry_delay_ms: z.number(),
    error_status: z.number().nullish(),
    error: z.string(),
  }),
  z.object({
    type: z.literal("rate_limit_event"),
    rate_limit_info: z.object({ status: z.string(), resetsAt: z.number().optional() }),
  }),
  z.object({
    type: z.literal("assistant"),
    /** Set where the message is the CLI's own account of a failed request. */
    error: z.string().optional(),
    message: z.object({ id: z.string(), content: z.array(block), usage: tokens.optional() }),
  }),
  z.object({ type: z.literal("user"), message: z.object({ content: z.array(block) }) }),
  result,
]);

/** Reads Claude Code's `stream-json` output. */
export function claudeReader({ request, resumed }: CliCall, progress: Progress): (message: unknown) => void {
  let planResetsAt: Date | undefined;
  let lastCounted = "";

  function outcomeOf(end: z.output<typeof result>): CliEnd {
    if (!end.is_error) return { kind: "finished", report: end.result ?? "", structured: end.structured_output };
    const message = end.errors.join("\n") || end.result || end.subtype;
    if (end.subtype === "error_max_turns") return outOfTurns(request.maxTurns);
    if (end.subtype === "error_max_budget_usd") return { kind: "failed", message: `${message} (limits.maxCostUsd).` };
    // These errors can quote the model's reply.
    if (end.subtype === "error_max_structured_output_retries") return { kind: "failed", message };
    if (resumed && !progress.conversation) return { kind: "lost" };
    if (planResetsAt && end.api_error_status === 429) {
      return { kind: "limited", cause: "usage_limit", message, resetsAt: planResetsAt };
    }
    return classify({ message, status: end.api_error_status });
  }

  return (message) => {
    const line = event.safeParse(message).data;
    switch (line?.type) {
      case "system":
        if (line.subtype === "init") {
          progress.model = line.model;
          progress.began(resumed?.id === line.session_id ? resumed : { id: line.session_id });
        } else {
          const error = { message: `API error ${line.error_status ?? ""}: ${line.error}`, status: line.error_status };
          const end = hopelessRetry(error, line.attempt, line.retry_delay_ms);
          if (end) progress.abandon(end);
          else progress.noticed(`${error.message}. Retrying.`);
        }
        break;
      case "rate_limit_event": {
        const { status, resetsAt } = line.rate_limit_info;
        planResetsAt = status === "rejected" && resetsAt ? new Date(resetsAt * 1000) : undefined;
        break;
      }
      case "assistant":
        if (line.error) break;
        // A message with several blocks repeats its usage.
        if (line.message.usage && line.message.id !== lastCounted) {
          lastCounted = line.message.id;
          progress.spent(line.message.usage.inputTokens, line.message.usage.outputTokens);
        }
        for (const { type, text = "", name = "", input } of line.message.content) {
          if (type === "text") progress.said(text);
          if (type === "tool_use") progress.called(name, input);
        }
        break;
      case "user":
        for (const { type, content = "", is_error = false } of line.message.content) {
          if (type !== "tool_result") continue;
          const output = Array.isArray(content)
            ? content.map((part) => part.text ?? `[${part.type}]`).join("\n")
            : content;
          progress.returned(output, is_error);
          const missing = is_error && /^<tool_use_error>Error: No such tool available: (\w+)/.exec(output);
          if (missing) progress.denied(missing[1] ?? "", "");
        }
        progress.checkTokens();
        break;
      case "result": {
        // The tokens are this run's, but the cost is the whole conversation's.
        const { costUsd } = progress.addedBy({
          inputTokens: null,
          outputTokens: null,
          costUsd: line.total_cost_usd ?? null,
        });
        progress.usage = { ...progress.usage, ...line.usage, costUsd };
        for (const denial of line.permission_denials) progress.denied(denial.tool_name, denial.tool_input);
        progress.conclude(outcomeOf(line));
        break;
      }
      case undefined:
    }
  };
}
