import type { Writable } from "node:stream";
import { z } from "zod";
import type { CliProgress } from "./progress.js";

const failure = z.object({ code: z.number(), message: z.string(), data: z.unknown().optional() });
const envelope = z.object({
  id: z.union([z.number(), z.string()]).optional(),
  method: z.string().optional(),
  params: z.looseObject({ update: z.unknown().optional() }).optional(),
  result: z.unknown().optional(),
  error: failure.optional(),
});

const update = z.discriminatedUnion("sessionUpdate", [
  z.object({ sessionUpdate: z.literal("agent_message_chunk"), content: z.object({ text: z.string() }) }),
  z.object({
    sessionUpdate: z.enum(["tool_call", "tool_call_update"]),
    toolCallId: z.string(),
    title: z.string().optional(),
    status: z.string().optional(),
    rawInput: z.unknown().optional(),
    rawOutput: z.unknown().optional(),
  }),
]);

export type AcpError = z.output<typeof failure>;
export type AcpReply = { ok: true; result: unknown } | { ok: false; error: AcpError };

/** The client's end of the Agent Client Protocol: JSON-RPC over an agent's stdin and stdout. */
export class AcpClient {
  #stdin: Writable | undefined;
  #lastId = 0;
  readonly #waiting = new Map<number | string, (reply: AcpReply) => void>();
  /** By id. A call's first title is the name of its tool, and later ones describe it. */
  readonly #toolNames = new Map<string, string>();

  constructor(private readonly progress: CliProgress) {}

  open(stdin: Writable): void {
    this.#stdin = stdin;
  }

  close(): void {
    this.#stdin?.end();
  }

  /** Never settles if the agent exits first. */
  request(method: string, params: unknown): Promise<AcpReply> {
    const id = ++this.#lastId;
    this.#send({ id, method, params });
    return new Promise((resolve) => this.#waiting.set(id, resolve));
  }

  receive(message: unknown): void {
    const { id, method, params, result, error } = envelope.safeParse(message).data ?? {};
    if (id === undefined) this.#record(params?.update);
    else if (method === undefined) this.#waiting.get(id)?.(error ? { ok: false, error } : { ok: true, result });
    else if (method === "session/request_permission") {
      // Everything that the role allows runs without asking, and nobody is there to allow more, so every request is
      // refused.
      this.progress.addDenial("permission for", params?.toolCall);
      this.#send({ id, result: { outcome: { outcome: "cancelled" } } });
    } else this.#send({ id, error: { code: -32601, message: `Crew does not offer ${method}.` } });
  }

  #send(message: object): void {
    this.#stdin?.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  }

  #record(message: unknown): void {
    const change = update.safeParse(message).data;
    if (!change) return;
    if (change.sessionUpdate === "agent_message_chunk") {
      this.progress.appendText(change.content.text);
      return;
    }
    const { toolCallId, title = "tool", status, rawInput, rawOutput } = change;
    const name = this.#toolNames.get(toolCallId) ?? title;
    this.#toolNames.set(toolCallId, name);
    if (rawInput !== undefined) this.progress.emitToolCall(name, rawInput);
    if (status !== "completed" && status !== "failed") return;
    this.#toolNames.delete(toolCallId);
    this.progress.emitToolResult(rawOutput, status === "failed");
    if (status === "failed" && typeof rawOutput === "string" && /^Tool "[^"]+" (not found|is disabled)/.test(rawOutput))
      this.progress.addDenial(name, "");
  }
}
