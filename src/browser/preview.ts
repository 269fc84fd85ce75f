import { get } from "node:http";
import { createServer } from "node:net";
import { resolve } from "node:path";
import { formatDuration, sleep, wakingDeadline } from "../system/clock.js";
import { type Command, describeCommand } from "../system/command.js";
import type { Environment } from "../system/environment.js";
import { codeOf } from "../system/errors.js";
import type { ProcessScope } from "../system/process-scope.js";
import { describeEnd, runProcess } from "../system/run-process.js";
import { killWithParent } from "./kill-with-parent.js";

/** A server that is told `localhost` binds either one, depending on the system. */
const LOOPBACKS = ["127.0.0.1", "::1"];
/** What a dev server's own proxy says while the product behind it is still starting. */
const STARTING = [502, 503, 504];
const LIFETIME_MS = 12 * 3_600_000;
const OUTPUT_CHARS = 8000;

export interface PreviewOptions {
  command: Command;
  cwd: string;
  port: number;
  env: Environment;
  scope: ProcessScope;
  /** How long it may take to answer, where the command sets no `timeoutMs`. */
  startTimeoutMs: number;
  signal?: AbortSignal;
  onOutput?(text: string): void;
}

export interface Preview {
  url: string;
  /** How the server ended, if it has. */
  ended(): string | undefined;
}

export type Previewed<T> = { kind: "done"; value: T } | { kind: "unstarted"; reason: string; output: string };

/** Serves the product for as long as `work` takes. When this returns, nothing of the server is left. */
export async function withPreview<T>(
  options: PreviewOptions,
  work: (preview: Preview) => Promise<T>,
): Promise<Previewed<T>> {
  const { command, port, signal } = options;
  // Whoever holds the port would answer in the product's place.
  if (await isTaken(port)) return { kind: "unstarted", reason: `port ${port} is already in use`, output: "" };

  const program = typeof command === "string" ? { command: "/bin/sh", args: ["-c", command] } : command;
  const name = `\`${describeCommand(command)}\``;
  const stop = new AbortController();
  const giveUp = new AbortController();
  let output = "";
  let ended: string | undefined;
  const onOutput = (text: string) => {
    output = (output + text).slice(-OUTPUT_CHARS);
    options.onOutput?.(text);
  };
  const server = runProcess({
    ...killWithParent(program.command, program.args),
    cwd: resolve(options.cwd, program.cwd ?? "."),
    env: { BROWSER: "none", ...options.env, ...program.env, PORT: String(port) },
    scope: options.scope,
    timeoutMs: LIFETIME_MS,
    signal: signal ? AbortSignal.any([signal, stop.signal]) : stop.signal,
    onStdout: onOutput,
    onStderr: onOutput,
  }).then(({ end }) => {
    ended = `${name} ${describeEnd(end)}`;
    giveUp.abort(`${ended} before it answered on port ${port}`);
  });
  server.catch((error) => giveUp.abort(error));
  const patienceMs = program.timeoutMs ?? options.startTimeoutMs;
  const patience = wakingDeadline(patienceMs, () =>
    giveUp.abort(`${name} did not answer on port ${port} within ${formatDuration(patienceMs)}`),
  );

  try {
    const answered = await waitForAnswer(port, giveUp.signal);
    patience.cancel();
    signal?.throwIfAborted();
    if (answered) return { kind: "done", value: await work({ url: `http://localhost:${port}/`, ended: () => ended }) };
    return { kind: "unstarted", reason: String(giveUp.signal.reason), output };
  } finally {
    stop.abort();
    await server;
  }
}

async function waitForAnswer(port: number, giveUp: AbortSignal): Promise<boolean> {
  for (let pauseMs = 20; !giveUp.aborted; pauseMs = Math.min(pauseMs * 1.5, 250)) {
    for (const host of LOOPBACKS) if (await answers(host, port, giveUp)) return true;
    await sleep(pauseMs);
  }
  return false;
}

/** A request has no deadline of its own, because a dev server may hold the first one while it compiles. */
function answers(host: string, port: number, signal: AbortSignal): Promise<boolean> {
  return new Promise((settle) => {
    const headers = { host: `localhost:${port}`, accept: "text/html" };
    get({ host, port, headers, signal, agent: false }, (response) => {
      response.destroy();
      settle(!STARTING.includes(response.statusCode ?? 0));
    }).on("error", () => settle(false));
  });
}

async function isTaken(port: number): Promise<boolean> {
  for (const host of LOOPBACKS) {
    const taken = await new Promise<boolean>((settle) => {
      const probe = createServer((socket) => socket.destroy());
      probe.on("error", (error) => settle(codeOf(error) === "EADDRINUSE"));
      probe.listen(port, host, () => probe.close(() => settle(false)));
    });
    if (taken) return true;
  }
  return false;
}
