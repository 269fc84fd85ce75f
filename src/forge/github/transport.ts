import { EnvHttpProxyAgent, fetch } from "undici";
import { z } from "zod";
import { formatDuration, wakingDeadline } from "../../system/clock.js";
import { codeOf } from "../../system/errors.js";
import { Masker } from "../../system/masking.js";
import { FileCache } from "../file-cache.js";
import { ForgeError } from "../forge.js";
import type { ForgeHost } from "../open.js";
import { RateLimiter } from "./rate-limiter.js";
import { findToken } from "./token.js";

export const PAGE_SIZE = 100;
/** A job's log can run to gigabytes, and its end is what tells. */
const LOG_TAIL_CHARS = 2_000_000;

const keptSchema = z.object({ etag: z.string(), link: z.string().nullable(), body: z.string() });

interface Sent {
  method: string;
  headers: Record<string, string>;
  body?: string;
}

let proxyAgent: EnvHttpProxyAgent | undefined;

/** The `fetch` that Octokit is given. It adds the token, the ETags, the pace and a deadline, and passes on no half reply. */
export function transport(host: ForgeHost): (url: string, sent: Sent) => Promise<Response> {
  const { apiUrl } = host.settings.github;
  const kept = new FileCache(host.home, "reply", keptSchema);
  const pace = new RateLimiter(host.home, apiUrl);
  const masker = new Masker();
  let token: string | undefined;

  return async (url, sent) => {
    // The address of a next page comes from the reply.
    if (new URL(url).origin !== new URL(apiUrl).origin) {
      throw new ForgeError(`GitHub sent Crew on to ${new URL(url).origin}, which is not github.apiUrl.`);
    }
    const reads = sent.method === "GET";
    await pace.before(!reads && !url.endsWith("/graphql"), host.signal);
    if (token === undefined) {
      token = await findToken(host);
      masker.add(token);
      host.addSecrets?.([token]);
    }
    const known = reads ? kept.read(url) : undefined;
    const headers = {
      ...sent.headers,
      authorization: `Bearer ${token}`,
      ...(known && { "if-none-match": known.etag }),
    };
    const { reply, text } = await exchange(host, url, { method: sent.method, body: sent.body, headers });
    const { status } = reply;
    const body = masker.mask(text);
    pace.after(status, reply.headers, body);
    if (status === 304 && known) return respond(200, known.body, known.link);
    if (status === 401) throw new ForgeError("GitHub does not accept the token. It may have expired: renew it.");
    if (status >= 500 || status === 408 || (status >= 300 && status < 400)) {
      throw new ForgeError(`GitHub is not answering (HTTP ${status}).`);
    }
    if (status === 200 && isLog(url)) return new Response(body, { headers: { "content-type": "text/plain" } });

    const [etag, link] = [reply.headers.get("etag"), reply.headers.get("link")];
    const value = parse(body);
    if (value === undefined) throw new ForgeError(`GitHub's reply (HTTP ${status}) was cut short, or is not its own.`);
    // A last page that is full keeps its ETag when a page is added after it, and a 304 would hide that page.
    const mayGrow = Array.isArray(value) && value.length >= PAGE_SIZE && !link?.includes('rel="next"');
    if (reads && status === 200 && etag && !mayGrow) kept.write(url, { etag, link, body });
    else if (known) kept.forget(url);
    return respond(status, body, link);
  };
}

async function exchange({ settings, signal }: ForgeHost, url: string, sent: Sent) {
  const { timeoutMs } = settings.github;
  const noProxy = process.env.no_proxy ?? process.env.NO_PROXY ?? "";
  proxyAgent ??= new EnvHttpProxyAgent({ noProxy: noProxy === "*" ? noProxy : `${noProxy},localhost,127.0.0.1,[::1]` });
  const expiry = new AbortController();
  const deadline = wakingDeadline(timeoutMs, () => expiry.abort());
  try {
    // A log is behind a redirect to another origin, and `fetch` does not take the token there.
    const stop = signal ? AbortSignal.any([signal, expiry.signal]) : expiry.signal;
    const reply = await fetch(url, { ...sent, dispatcher: proxyAgent, signal: stop });
    const decoder = new TextDecoder();
    let text = "";
    for await (const chunk of reply.body ?? []) {
      text += decoder.decode(chunk, { stream: true });
      if (isLog(url) && text.length > 2 * LOG_TAIL_CHARS) text = text.slice(-LOG_TAIL_CHARS);
    }
    return { reply, text };
  } catch (error) {
    signal?.throwIfAborted();
    const cause = codeOf(error instanceof Error ? error.cause : error) ?? "no connection";
    const how = expiry.signal.aborted ? `no reply within ${formatDuration(timeoutMs)}` : cause;
    throw new ForgeError(`GitHub is not answering (${how}).`);
  } finally {
    deadline.cancel();
  }
}

function isLog(url: string): boolean {
  return /\/actions\/jobs\/\d+\/logs$/.test(url);
}

function parse(body: string): object | undefined {
  try {
    const value: unknown = JSON.parse(body);
    return typeof value === "object" && value !== null ? value : undefined;
  } catch {
    return undefined;
  }
}

function respond(status: number, body: string, link: string | null): Response {
  return new Response(body, { status, headers: { "content-type": "application/json", ...(link && { link }) } });
}
