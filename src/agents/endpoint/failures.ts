import { parseJson, clip } from "../../system/text.js";
import { z } from "zod";
import type { EndpointProvider } from "../../settings/providers.js";
import type { AgentEnd } from "../executor.js";

const LONGEST_WAIT_MS = 31 * 86_400_000;

export const TOOL_ADVICE =
  "Choose a model with tool support, and turn it on in the server (llama.cpp: --jinja; vLLM: --enable-auto-tool-choice and --tool-call-parser).";

export interface Failure {
  /** How the call ends if the remedy does not help. */
  end: AgentEnd;
  remedy?: "retry" | "shorten" | "omit_stream_options";
}

export interface ErrorReply {
  status: number;
  body: string;
  retryAfter?: string;
}

const detailSchema = z.object({ message: z.string(), code: z.unknown().optional() });
const errorSchema = z.union([
  z.object({ error: detailSchema }).transform(({ error }) => error),
  z.object({ error: z.string() }).transform(({ error }) => ({ message: error, code: undefined })),
  detailSchema,
]);

/** What an error from the endpoint means. Nothing that the model wrote is ever read here. */
export function classify(provider: EndpointProvider, reply: ErrorReply): Failure {
  const { body } = reply;
  const error = errorSchema.safeParse(parseJson(body)).data;
  // An error in the middle of a stream carries its status as its code, if at all.
  const status = reply.status === 200 ? z.int().min(400).max(599).catch(500).parse(error?.code) : reply.status;
  const detail = clip((error?.message ?? body).replace(/\s+/g, " ").trim(), 500);
  const said = `Provider ${provider.id} answered ${status}${detail ? ` (${detail})` : ""}.`;
  const misconfigured = (fix: string): Failure => ({ end: { kind: "misconfigured", message: `${said} ${fix}` } });

  if (status === 401) {
    const fix = provider.apiKeyEnv ? `Put a valid key in ${provider.apiKeyEnv}.` : "Name its key in apiKeyEnv.";
    return { end: { kind: "limited", cause: "login", message: `${said} ${fix}` } };
  }
  if (status === 402 || status === 429) {
    const spent = status === 402 || /quota|usage.limit|credit|balance/i.test(body);
    const cause = spent ? "usage_limit" : "rate_limit";
    return { end: { kind: "limited", cause, message: said, resetsAt: resetTime(reply.retryAfter) } };
  }
  if (status < 400) return misconfigured("Crew follows no redirect: set baseUrl to the endpoint's final address.");
  if (status === 413 || /context.(length|size|window)|(prompt|input) is too long/i.test(body)) {
    const message = `${said} Give the model a larger context, or split the task.`;
    return { end: { kind: "failed", message }, remedy: "shorten" };
  }
  const unsupported = /support|requires|not (allowed|permitted|enabled)|unknown|unrecognized/i.test(detail);
  if (unsupported && /\btools\b|tool.(choice|use|calling)|function.calling/i.test(detail)) {
    return misconfigured(TOOL_ADVICE);
  }
  if (unsupported && /image|vision|multimodal/i.test(detail)) {
    return misconfigured('Choose a model that can see, or set "images": false for this provider.');
  }
  if (status >= 500 || status === 408) return { end: { kind: "failed", message: said }, remedy: "retry" };
  if (body.includes("stream_options")) return { end: { kind: "failed", message: said }, remedy: "omit_stream_options" };
  if (status === 403) return misconfigured("Check that the key may use this model.");
  if (status === 404 || status === 405) {
    return misconfigured("Check the model's name, and that baseUrl ends where /chat/completions begins (often /v1).");
  }
  return { end: { kind: "failed", message: said } };
}

/** `Retry-After` is a number of seconds or a date. One that is past or absurd names no time. */
function resetTime(retryAfter = ""): Date | undefined {
  const now = Date.now();
  const waitMs = /^[\d.]+$/.test(retryAfter) ? Number(retryAfter) * 1000 : Date.parse(retryAfter) - now;
  return waitMs > 0 && waitMs <= LONGEST_WAIT_MS ? new Date(now + waitMs) : undefined;
}
