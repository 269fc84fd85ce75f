import { resolve } from "node:path";
import type { Notice } from "../api/actions/notices.js";
import type { Home } from "../settings/home.js";
import type { CommandReceiver, Receiver } from "../settings/notify.js";
import { backoff } from "../system/clock.js";
import { programOf } from "../system/command.js";
import { childEnvironment } from "../system/environment.js";
import { ProcessScope } from "../system/process-scope.js";
import { describeEnd, runProcess, succeeded } from "../system/run-process.js";
import { clip } from "../system/text.js";
import type { Crew } from "../task/crew.js";
import { bodyOf, type Message, type SendResult, toMessage } from "./message.js";
import { postMessage } from "./webhook.js";

export type Sender = Pick<Crew, "home" | "api" | "log" | "settings">;

const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 600_000;
const LEASE_MARGIN_MS = 30_000;
/** Failures in a row after which the message itself may be the cause. */
const SUSPECT_AFTER = 3;

export function send(
  home: Home,
  receiver: Receiver,
  message: Message,
  options: Parameters<typeof runReceiver>[3],
): Promise<SendResult> {
  if (receiver.kind === "command") return runReceiver(home, receiver, message, options);
  return postMessage(receiver, message, options.signal);
}

/** Sends a receiver its pending notices, in order. Returns the wait before the next try, or null if all were sent. */
export async function sendPending(sender: Sender, receiver: Receiver, signal?: AbortSignal): Promise<number | null> {
  const { home, api, log } = sender;
  const { id } = receiver;
  const timeoutMs = receiver.kind === "command" ? commandTimeoutMs(receiver) : receiver.timeoutMs;
  const attempt = (notice: Notice) => send(home, receiver, toMessage(notice), { signal });
  const drop = (notice: Notice, problem: string) =>
    log.warn({ task: notice.task?.id }, `The receiver ${id} refuses the "${notice.type}" notice: ${problem}. Dropped.`);

  /**
   * When the first notice keeps failing, tries the later ones. If the receiver accepts one, those before it get a last
   * try and are then dropped. Returns the accepted notice.
   */
  async function tryLaterNotices(notices: Notice[]): Promise<Notice | undefined> {
    const deadline = performance.now() + timeoutMs;
    for (const [index, later] of notices.entries()) {
      if (index === 0) continue;
      const { kind } = await attempt(later);
      if (kind === "down" || (kind !== "delivered" && performance.now() > deadline)) return undefined;
      if (kind !== "delivered") continue;
      for (const earlier of notices.slice(0, index)) {
        const last = await attempt(earlier);
        if (last.kind === "down") return undefined;
        if (last.kind !== "delivered") drop(earlier, last.problem);
      }
      return later;
    }
    return undefined;
  }

  while (!signal?.aborted) {
    const lease_ms = 4 * timeoutMs + LEASE_MARGIN_MS;
    const longestHoldMs = Math.max(lease_ms, LONGEST_RETRY_MS);
    const { notices, failures, wait_ms } = await api.call("claimnotices", {
      receiver: id,
      types: receiver.on,
      lease_ms,
    });
    if ((wait_ms ?? 0) > longestHoldMs) {
      // The hold is from before the clock was set back.
      await api.call("settlenotices", { receiver: id, through: 0 });
      continue;
    }
    const [first] = notices;
    if (!first) return wait_ms;

    const result = await attempt(first);
    if (result.kind === "refused") drop(first, result.problem);
    if (result.kind === "delivered" || result.kind === "refused") {
      await api.call("settlenotices", { receiver: id, through: first.id });
      if (failures > 0) log.info(`The receiver ${id} takes notices again.`);
      continue;
    }
    const passed = result.kind === "failed" && failures >= SUSPECT_AFTER ? await tryLaterNotices(notices) : undefined;
    if (passed || signal?.aborted) {
      await api.call("settlenotices", { receiver: id, through: passed?.id });
      continue;
    }
    const asked = (result.kind === "down" && result.retryAfterMs) || 0;
    const retry_ms = Math.ceil(
      Math.min(Math.max(backoff(failures, FIRST_RETRY_MS, LONGEST_RETRY_MS), asked), LONGEST_RETRY_MS),
    );
    await api.call("settlenotices", { receiver: id, problem: clip(result.problem, 1000), retry_ms });
    if (failures === 0) log.warn(`Cannot notify ${id}: ${result.problem}. Its notices are kept and tried again.`);
    return retry_ms;
  }
  return null;
}

const DEFAULT_TIMEOUT_MS = 30_000;
const LONGEST_TIMEOUT_MS = 600_000;
/** The exit codes `EX_DATAERR` and `EX_TEMPFAIL` of sysexits.h. */
const EXIT = { refused: 65, down: 75 };

function commandTimeoutMs({ command }: CommandReceiver): number {
  return Math.min(programOf(command).timeoutMs ?? DEFAULT_TIMEOUT_MS, LONGEST_TIMEOUT_MS);
}

/** The message goes on stdin and in variables. Output can quote a secret URL, so only `onOutput` sees it. */
async function runReceiver(
  home: Home,
  receiver: CommandReceiver,
  message: Message,
  { signal, onOutput }: { signal?: AbortSignal; onOutput?(text: string): void },
): Promise<SendResult> {
  const program = programOf(receiver.command);
  const { end } = await runProcess({
    command: program.command,
    args: program.args,
    cwd: resolve(home.root, program.cwd ?? "."),
    env: {
      ...childEnvironment([...receiver.env, "DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS"]),
      ...program.env,
      CREW_NOTICE_TYPE: message.type,
      CREW_NOTICE_TITLE: message.title,
      CREW_NOTICE_MESSAGE: bodyOf(message),
      CREW_TASK_ID: message.task?.id ?? "",
      CREW_PROJECT: message.task?.project ?? "",
    },
    scope: new ProcessScope(home.path("run", "notify", receiver.id)),
    stdin: `${JSON.stringify(message)}\n`,
    timeoutMs: commandTimeoutMs(receiver),
    signal,
    onStdout: onOutput,
    onStderr: onOutput,
  });
  if (succeeded(end)) return { kind: "delivered" };
  const problem = `its command ${describeEnd(end)}`;
  if (end.kind !== "exited" || end.code === EXIT.down) return { kind: "down", problem };
  return { kind: end.code === EXIT.refused ? "refused" : "failed", problem };
}
