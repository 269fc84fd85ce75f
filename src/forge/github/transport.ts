import { EnvHttpProxyAgent, fetch } from "undici";
import { z } from "zod";
import { gitHubHost, tokenVariables } from "../../settings/forge.js";
import type { Home } from "../../settings/home.js";
import { backoff, formatDuration, sleep, waitLasts, wakingDeadline } from "../../system/clock.js";
import { childEnvironment, namedVariables } from "../../system/environment.js";
import { codeOf } from "../../system/errors.js";
import { findExecutable } from "../../system/files.js";
import { Masker } from "../../system/masking.js";
import { ProcessScope } from "../../system/process-scope.js";
import { runProcess, succeeded } from "../../system/run-process.js";
import { parseJson } from "../../system/text.js";
import { FileCache } from "../file-cache.js";
import { ForgeError, type ForgeHost } from "../forge.js";

export const PAGE_SIZE = 100;
/** A job's log can run to gigabytes, and the failure is at its end. */
const LOG_TAIL_CHARS = 2_000_000;

const keptSchema = z.object({ etag: z.string(), link: z.string().nullable(), body: z.string() });

interface Sent {
  method: string;
  headers: Record<string, string>;
  body?: string;
}

let proxyAgent: EnvHttpProxyAgent | undefined;

/** Octokit's `fetch`. It adds the token, ETags, rate limiting and a deadline, and throws on an incomplete reply. */
export function transport(host: ForgeHost): (url: string, sent: Sent) => Promise<Response> {
  const { apiUrl } = host.settings.github;
  const kept = new FileCache(host.home, "reply", keptSchema);
  const limiter = new RateLimiter(host.home, apiUrl);
  const masker = new Masker();
  let token: string | undefined;

  return async (url, sent) => {
    // The address of a next page comes from a reply, and the token must not follow it to another origin.
    if (new URL(url).origin !== new URL(apiUrl).origin) {
      throw new ForgeError(`GitHub sent Crew on to ${new URL(url).origin}, which is not github.apiUrl.`);
    }
    const reads = sent.method === "GET";
    await limiter.before(!reads && !url.endsWith("/graphql"), host.signal);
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
    limiter.after(status, reply.headers, body);
    if (status === 304 && known) return respond(200, known.body, known.link);
    if (status === 401) throw new ForgeError("GitHub does not accept the token. It may have expired: renew it.");
    if (status >= 500 || status === 408 || (status >= 300 && status < 400)) {
      throw new ForgeError(`GitHub is not answering (HTTP ${status}).`);
    }
    if (status === 200 && isLog(url)) return new Response(body, { headers: { "content-type": "text/plain" } });

    const [etag, link] = [reply.headers.get("etag"), reply.headers.get("link")];
    const value = parseJson(body);
    if (typeof value !== "object" || value === null)
      throw new ForgeError(`GitHub's reply (HTTP ${status}) was cut short, or is not its own.`);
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

function respond(status: number, body: string, link: string | null): Response {
  return new Response(body, { status, headers: { "content-type": "application/json", ...(link && { link }) } });
}

const FIRST_PAUSE_MS = 60_000;
const LONGEST_PAUSE_MS = 3_600_000;
const WRITE_GAP_MS = 1000;

const pauseSchema = z.object({ since: z.number().optional(), until: z.number(), strikes: z.int() });

/** Keeps to GitHub's rate limits. A pause is on disk, so that it binds every process of the home. */
class RateLimiter {
  readonly #pauses: FileCache<z.output<typeof pauseSchema>>;
  #lastWrite = -Infinity;

  constructor(
    home: Home,
    private readonly apiUrl: string,
  ) {
    this.#pauses = new FileCache(home, "pause", pauseSchema);
  }

  async before(writes: boolean, signal?: AbortSignal): Promise<void> {
    const pause = this.#pauses.read(this.apiUrl);
    if (pause && pauseLasts(pause)) throw limited(pause.until);
    if (!writes) return;
    await sleep(Math.max(0, this.#lastWrite + WRITE_GAP_MS - performance.now()), signal);
    this.#lastWrite = performance.now();
  }

  /** Throws if the reply is a refusal for going too fast. */
  after(status: number, headers: Pick<Headers, "get">, body: string): void {
    const retryAfter = Number(headers.get("retry-after"));
    const spent = headers.get("x-ratelimit-remaining") === "0";
    const refused = status === 429 || (status === 403 && (spent || retryAfter > 0 || /rate limit/i.test(body)));
    const now = Date.now();
    const last = this.#pauses.read(this.apiUrl);
    if (!refused && !spent) {
      if (last && !pauseLasts(last)) this.#pauses.forget(this.apiUrl);
      return;
    }
    // The reset is by GitHub's clock, which need not agree with this one.
    const toReset = Number(headers.get("x-ratelimit-reset")) * 1000 - (Date.parse(headers.get("date") ?? "") || now);
    const stated = Math.max(retryAfter * 1000 || 0, spent && toReset >= 0 ? toReset + 1000 : 0);
    const strikes = last?.strikes ?? 0;
    const longest = LONGEST_PAUSE_MS + 1000;
    const until = now + (stated ? Math.min(stated, longest) : backoff(strikes, FIRST_PAUSE_MS, longest));
    this.#pauses.write(this.apiUrl, { since: now, until, strikes: strikes + 1 });
    if (refused) throw limited(until);
  }
}

function pauseLasts({ until, since = until - LONGEST_PAUSE_MS }: z.output<typeof pauseSchema>): boolean {
  return waitLasts(since, until, Date.now());
}

function limited(until: number): ForgeError {
  return new ForgeError(`GitHub's rate limit is reached. Crew asks again after ${new Date(until).toISOString()}.`);
}

/** A variable that is passed to agents or to the project's commands is theirs, and Crew does not use it. */
async function findToken(host: ForgeHost): Promise<string> {
  const { settings, project } = host;
  const names = tokenVariables(settings.github);
  const passedOn = namedVariables([...project.env, ...settings.providers.flatMap(({ env }) => env)]);
  const isOwn = (token: string) => token !== "" && !Object.values(passedOn).some((value) => value.trim() === token);
  const token =
    names.map((name) => process.env[name]?.trim() ?? "").find(isOwn) ??
    (settings.github.tokenEnv ? "" : await askGh(host));
  if (isOwn(token) && /^[!-~]+$/.test(token)) return token;

  const shared = names.find((name) => name in passedOn);
  if (shared || (token !== "" && !isOwn(token))) {
    throw new ForgeError(
      `Crew does not use a GitHub token that is passed to agents or commands, as ${shared ?? "that of gh"} is. ` +
        "Put another token in a variable of its own, and name that as github.tokenEnv in crew.json.",
    );
  }
  const login = settings.github.tokenEnv ? "" : ", or run `gh auth login`";
  throw new ForgeError(`Crew has no GitHub token. Put one in ${names[0]} where the daemon runs${login}.`);
}

async function askGh({ home, settings, signal }: ForgeHost): Promise<string> {
  const command = findExecutable("gh");
  if (!command) return "";
  const { end, stdout } = await runProcess({
    command,
    args: ["auth", "token", "--hostname", gitHubHost(settings.github)],
    cwd: home.root,
    env: childEnvironment(["GH_CONFIG_DIR", "DBUS_SESSION_BUS_ADDRESS"]),
    scope: new ProcessScope(home.path("run", "dispatcher")),
    timeoutMs: settings.github.timeoutMs,
    signal,
  });
  return succeeded(end) ? stdout.trim() : "";
}
