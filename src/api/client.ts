import { randomUUID } from "node:crypto";
import { createParser } from "eventsource-parser";
import type { Agent, Dispatcher } from "undici";
import { z } from "zod";
import { backoff, formatDuration, sleep, wakingDeadline } from "../system/clock.js";
import { CrewError, codeOf, describeIssues, messageOf } from "../system/errors.js";
import { clip, parseJson } from "../system/text.js";
import {
  type ActionName,
  actions,
  type CrewApi,
  type Output,
  type ParsedInput,
  parseInput,
  schemas,
} from "./actions.js";
import { ApiError } from "./errors.js";

const DEFAULT_TIMEOUT_MS = 30_000;
const RETRY_PAUSES_MS = [100, 400];
/** Failures to connect. The board saw nothing, so any call may be sent again. */
const NEVER_SENT = ["ECONNREFUSED", "EAI_AGAIN", "UND_ERR_CONNECT_TIMEOUT"];

interface ConnectOptions {
  url: string;
  token: string;
  /** The deadline of a whole call, its retries included. */
  timeoutMs?: number;
}

/** A board across HTTP. Nothing is sent until the first call. */
export function connectBoard({ url, token, timeoutMs = DEFAULT_TIMEOUT_MS }: ConnectOptions): CrewApi {
  const connection = new Connection(url, token);

  async function post<Name extends ActionName>(name: Name, body: string, repeatable: boolean, signal: AbortSignal) {
    for (let attempt = 0; ; attempt++) {
      try {
        const reply = await connection.request({ method: "POST", path: `/api/${name}`, body, signal });
        return readReply(name, reply.statusCode, await reply.body.text());
      } catch (error) {
        const pauseMs = RETRY_PAUSES_MS[attempt];
        const safe = repeatable || NEVER_SENT.includes(codeOf(error) ?? "");
        if (error instanceof ApiError || pauseMs === undefined || !safe || connection.closed) throw error;
        await sleep(pauseMs * (0.5 + Math.random()), signal);
      }
    }
  }

  async function call<Name extends ActionName>(name: Name, input: unknown): Promise<Output<Name>> {
    const parsed = parseInput(name, input);
    const repeatable = repeatableInput(name, parsed);
    const expiry = new AbortController();
    const late = () => expiry.abort(new Error(`no whole reply came within ${formatDuration(timeoutMs)}`));
    const deadline = wakingDeadline(timeoutMs, late);
    try {
      const sent = post(name, JSON.stringify(repeatable ?? parsed), repeatable !== undefined, expiry.signal);
      // undici looks at a signal only once it has connected, which can take longer than the deadline.
      const output = await Promise.race([sent, rejectOn(expiry.signal)]);
      // If this client made up the id, a task that already has it came from an earlier attempt whose reply was lost.
      const ownId = name === "createtask" && !("id" in parsed && parsed.id);
      return ownId ? { ...output, created: true } : output;
    } catch (error) {
      if (error instanceof ApiError) throw error;
      const cause = messageOf(error) || codeOf(error);
      const problem = `The board at ${connection.address} did not complete ${name}: ${cause}.`;
      throw new ApiError("unavailable", `${problem} Check that it is running at that URL.`);
    } finally {
      deadline.cancel();
    }
  }

  return { call, send: call, watch: (onChange) => watchBoard(connection, onChange), close: () => connection.close() };
}

function rejectOn(signal: AbortSignal): Promise<never> {
  return new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
}

const withId = <T extends { id?: string }>(input: T): T => ({ ...input, id: input.id ?? randomUUID() });
const unchanged = <T>(input: T): T => input;

/** The writes that the board performs once however often they arrive, and what each needs for that. */
const REPEATABLE: { [Name in ActionName]?: (input: ParsedInput<Name>) => ParsedInput<Name> } = {
  createtask: withId,
  claimtask: withId,
  logevent: withId,
  finishsession: (input) => ({ ...input, claim: input.claim && withId(input.claim) }),
  heartbeat: unchanged,
  acknowledge_poll: unchanged,
  reporthost: unchanged,
  declinerun: unchanged,
  takelock: unchanged,
  releaselock: unchanged,
  appendtranscript: unchanged,
};

/** The input in a form that is safe to send twice, or undefined if the action has none. */
function repeatableInput<Name extends ActionName>(name: Name, input: ParsedInput<Name>): ParsedInput<Name> | undefined {
  return actions[name].effect === "read" ? input : REPEATABLE[name]?.(input);
}

const REFUSALS = ["invalid", "unauthorized", "forbidden", "not_found", "conflict", "too_large"] as const;

const success = z.object({ ok: z.literal(true) });
const failure = z.object({ ok: z.literal(false), error: z.object({ code: z.string(), message: z.string() }) });

/**
 * Reads a reply. It throws an `ApiError` only for the board's own refusal, and a plain error for all else: a
 * proxy's 404 page must never read as "the task is gone", since callers clean up on that.
 */
function readReply<Name extends ActionName>(name: Name, status: number, text: string): Output<Name> {
  const reply = parseJson(text);
  const error = failure.safeParse(reply).data?.error;
  const code = REFUSALS.find((known) => known === error?.code);
  if (error && code && status < 500) throw new ApiError(code, error.message);
  if (error || status < 200 || status > 299) {
    throw new Error(`it answered ${status}${error ? ` (${clip(error.message, 500)})` : ""}`);
  }
  if (!success.safeParse(reply).success) throw new Error("its reply is not one of the Crew API");
  const output = schemas[name].output.safeParse(reply);
  if (!output.success) throw new Error(`its reply is malformed (${describeIssues(output.error)})`);
  return output.data;
}

/** Three of the server's pings. */
const IDLE_TIMEOUT_MS = 45_000;
const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 5000;
/** A board that has no stream, or refuses this token, is unlikely to accept the next attempt. */
const REFUSED_PAUSE_MS = 60_000;
/** The board's events carry no data, so a stream that sends a longer one is dropped. */
const LONGEST_EVENT_CHARS = 65_536;

/**
 * Follows the board's event stream until stopped. Each new connection counts as a change, since a write may have
 * come while there was none. Faults are silent: watching only hastens a poll, and the poll reports them.
 */
function watchBoard(connection: Connection, onChange: () => void): () => void {
  const stop = new AbortController();
  const signal = AbortSignal.any([stop.signal, connection.signal]);
  let failures = 0;

  async function follow(): Promise<"refused" | "lost"> {
    const reply = await connection.request({ method: "GET", path: "/events", signal, idleTimeoutMs: IDLE_TIMEOUT_MS });
    if (reply.statusCode !== 200 || !String(reply.headers["content-type"]).startsWith("text/event-stream")) {
      await reply.body.dump();
      return reply.statusCode >= 500 ? "lost" : "refused";
    }
    let changed = false;
    const decoder = new TextDecoder();
    const parser = createParser({
      maxBufferSize: LONGEST_EVENT_CHARS,
      onEvent({ event }) {
        changed ||= event === "ready" || event === "change";
      },
    });
    for await (const chunk of reply.body) {
      parser.feed(decoder.decode(chunk, { stream: true }));
      if (!changed) continue;
      changed = false;
      failures = 0;
      // Outside this loop, so that a listener's exception is not mistaken for a lost connection.
      queueMicrotask(() => signal.aborted || onChange());
    }
    return "lost";
  }

  async function keepFollowing(): Promise<void> {
    while (!signal.aborted) {
      const end = await follow().catch(() => "lost");
      const pauseMs = backoff(failures++, FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
      await sleep(end === "refused" ? REFUSED_PAUSE_MS : pauseMs, signal).catch(() => {});
    }
  }

  void keepFollowing();
  return () => stop.abort();
}

const MAX_REPLY_BYTES = 256 * 1024 * 1024;

interface BoardRequest {
  method: "GET" | "POST";
  path: string;
  body?: string;
  signal: AbortSignal;
  /** The longest silence before the headers or within the body. Without it, only `signal` ends the wait. */
  idleTimeoutMs?: number;
}

/** The HTTP connections to one board. It follows no redirect, so the token goes nowhere else. */
class Connection {
  /** The board's address, with no credentials, fit for a message. */
  readonly address: string;
  private readonly origin: string;
  private readonly prefix: string;
  private readonly authorization: string;
  private readonly closing = new AbortController();
  private agent: Promise<Agent> | undefined;

  constructor(url: string, token: string) {
    const parsed = URL.canParse(url) ? new URL(url) : undefined;
    if (parsed?.protocol !== "http:" && parsed?.protocol !== "https:") {
      throw new CrewError("The board's URL must be an http(s) URL, such as http://127.0.0.1:7420.");
    }
    if (!/^[!-~]*$/.test(token.trim())) {
      throw new CrewError("The board's token holds a space or a character that no token has. Copy it again.");
    }
    this.origin = parsed.origin;
    this.prefix = parsed.pathname.replace(/\/+$/, "");
    this.address = this.origin + this.prefix;
    this.authorization = `Bearer ${token.trim()}`;
  }

  get closed(): boolean {
    return this.closing.signal.aborted;
  }

  /** Fires when the connection is closed. */
  get signal(): AbortSignal {
    return this.closing.signal;
  }

  async request({ method, path, body, signal, idleTimeoutMs = 0 }: BoardRequest): Promise<Dispatcher.ResponseData> {
    this.signal.throwIfAborted();
    // undici takes longer to load than Node does to start, and a command on the built-in board never needs it.
    this.agent ??= import("undici").then(({ Agent }) => new Agent({ maxResponseSize: MAX_REPLY_BYTES }));
    return (await this.agent).request({
      origin: this.origin,
      path: this.prefix + path,
      method,
      headers: { authorization: this.authorization, ...(body && { "content-type": "application/json" }) },
      body,
      signal,
      headersTimeout: idleTimeoutMs,
      bodyTimeout: idleTimeoutMs,
    });
  }

  async close(): Promise<void> {
    this.closing.abort();
    await (await this.agent)?.destroy();
  }
}
