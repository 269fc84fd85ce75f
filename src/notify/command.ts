import { resolve } from "node:path";
import type { Home } from "../settings/home.js";
import type { CommandReceiver } from "../settings/ops.js";
import { childEnvironment } from "../system/environment.js";
import { ProcessScope } from "../system/process-scope.js";
import { describeEnd, runProcess, succeeded } from "../system/run-process.js";
import { bodyOf, type Message, type SendResult } from "./message.js";

const DEFAULT_TIMEOUT_MS = 30_000;
const LONGEST_TIMEOUT_MS = 600_000;
/** `EX_DATAERR` and `EX_TEMPFAIL`. */
const EXIT = { refused: 65, down: 75 };

export function commandTimeoutMs({ command }: CommandReceiver): number {
  return Math.min((typeof command !== "string" && command.timeoutMs) || DEFAULT_TIMEOUT_MS, LONGEST_TIMEOUT_MS);
}

/** The message goes on stdin and in variables. Output can quote a secret URL, so only `onOutput` sees it. */
export async function runReceiver(
  home: Home,
  receiver: CommandReceiver,
  message: Message,
  { signal, onOutput }: { signal?: AbortSignal; onOutput?(text: string): void },
): Promise<SendResult> {
  const { command } = receiver;
  const program = typeof command === "string" ? { command: "/bin/sh", args: ["-c", command] } : command;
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
