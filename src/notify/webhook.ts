import { unescape as decodeLeniently } from "node:querystring";
import type { WebhookReceiver } from "../settings/ops.js";
import { formatDuration, wakingDeadline } from "../system/clock.js";
import { codeOf } from "../system/errors.js";
import { version } from "../system/package.js";
import { FORMATS } from "./formats.js";
import type { Message, SendResult } from "./message.js";

const BAD_MESSAGE = [400, 413, 422];
const BUSY = [408, 429, 502, 503, 504];

/** A webhook's URL is its password. Errors and replies may quote it, so a problem is told by its code alone. */
export async function postMessage(
  receiver: WebhookReceiver,
  message: Message,
  signal?: AbortSignal,
): Promise<SendResult> {
  const target = resolveTarget(receiver);
  if (typeof target === "string") return { kind: "down", problem: target };
  const { url, body } = FORMATS[receiver.kind](message, target.url);
  const { EnvHttpProxyAgent, request } = await import("undici");
  const expiry = new AbortController();
  const deadline = wakingDeadline(receiver.timeoutMs, () => expiry.abort());
  let dispatcher: InstanceType<typeof EnvHttpProxyAgent> | undefined;
  try {
    const noProxy = process.env.no_proxy ?? process.env.NO_PROXY ?? "";
    dispatcher = new EnvHttpProxyAgent({
      noProxy: noProxy === "*" ? noProxy : `${noProxy},localhost,127.0.0.1,[::1]`,
      connect: { timeout: receiver.timeoutMs },
    });
    // It follows no redirect, so the token goes nowhere else.
    const reply = await request(url, {
      dispatcher,
      method: "POST",
      headers: { "content-type": "application/json", "user-agent": `crew/${version}`, ...target.headers },
      body: JSON.stringify(body),
      signal: signal ? AbortSignal.any([signal, expiry.signal]) : expiry.signal,
    });
    reply.body.on("error", () => {}).resume();
    return judge(reply.statusCode, Number(reply.headers["retry-after"]));
  } catch (error) {
    const late = `it did not answer within ${formatDuration(receiver.timeoutMs)}`;
    const code = codeOf(error) ?? "no connection";
    return { kind: "down", problem: expiry.signal.aborted ? late : `it could not be reached (${code})` };
  } finally {
    deadline.cancel();
    await dispatcher?.destroy();
  }
}

function judge(status: number, retryAfterSeconds: number): SendResult {
  if (status >= 200 && status < 300) return { kind: "delivered" };
  const problem = `it answered HTTP ${status}`;
  if (BAD_MESSAGE.includes(status)) return { kind: "refused", problem };
  if (BUSY.includes(status)) return { kind: "down", problem, retryAfterMs: retryAfterSeconds * 1000 || undefined };
  return { kind: "failed", problem: status < 500 ? `${problem}; check its URL and token` : problem };
}

/** Where to post and with what credentials, or else what is wrong with the settings. */
function resolveTarget({ kind, url: given, urlEnv, tokenEnv }: WebhookReceiver) {
  const read = (name: string | undefined) => (name && process.env[name]?.trim()) || "";
  const unset = [urlEnv, tokenEnv].find((name) => name !== undefined && read(name) === "");
  if (unset) return `the variable ${unset} is not set where Crew runs`;
  const text = given ?? read(urlEnv);
  if (!/^https?:\/\//i.test(text) || !URL.canParse(text)) return `the variable ${urlEnv} holds no http(s) URL`;
  const url = new URL(text);
  if (kind === "ntfy" && !/\/[\w-]{1,64}\/?$/.test(url.pathname)) return "its URL must end with the topic";

  const headers: Record<string, string> = {};
  if (tokenEnv) headers.authorization = `Bearer ${read(tokenEnv)}`;
  else if (url.username || url.password) {
    headers.authorization = `Basic ${Buffer.from(decodeLeniently(`${url.username}:${url.password}`)).toString("base64")}`;
  }
  url.username = "";
  url.password = "";
  return { url, headers };
}
