import { createReadStream } from "node:fs";
import { RUNTIME_API_VERSION, runtimeConfigJsonSchema, validateRuntimeConfig } from "../../standalone/config.js";
import { validateContext } from "../../standalone/request.js";
import { CrewError, codeOf, messageOf } from "../../system/errors.js";
import { version } from "../../system/package.js";
import { decodeText } from "../../system/text.js";
import type { CommandContext } from "../context.js";
import { interruption } from "../input.js";
import { EXIT, escaped, print } from "../output/output.js";

const LARGEST_INPUT_BYTES = 2 * 2 ** 20;

interface RunFlags {
  context: string;
  config?: string;
  change?: string;
  answer?: string;
  approve?: string[];
  recover?: string[];
  invalidate?: string[];
}

export function api(): void {
  emit({ type: "runtime-api", apiVersion: RUNTIME_API_VERSION, coreVersion: version });
}

export function schema(): void {
  print(JSON.stringify(runtimeConfigJsonSchema(), null, 2));
}

export function validate(_context: CommandContext, { config, stdin }: { config?: string; stdin?: boolean }) {
  return reportingErrors({ type: "runtime-error" }, async () => {
    if (config === undefined && !stdin) throw new CrewError("Name a configuration with --config FILE, or --stdin.");
    validateRuntimeConfig(await readJson(config));
    emit({ type: "runtime-config-valid", schemaVersion: 1 });
  });
}

export function status(_context: CommandContext, flags: { context: string; compact?: boolean }) {
  return reportingErrors({ type: "runtime-error" }, async () => {
    const [{ readState }, { compact }] = await Promise.all([
      import("../../standalone/board.js"),
      import("../../standalone/state.js"),
    ]);
    const state = await readState(validateContext(await readJson(flags.context)));
    emit({ type: "runtime-status", ...(flags.compact ? compact(state) : state) });
  });
}

export const run = (_context: CommandContext, flags: RunFlags) => drive(flags, false);
export const resume = (_context: CommandContext, flags: RunFlags) => drive(flags, true);

function drive({ context, config, recover, ...flags }: RunFlags, resume: boolean): Promise<number> {
  // A closed stdout cancels the run. Exiting at once would leave an agent at work in the user's checkout.
  const unread = new AbortController();
  process.stdout.removeAllListeners("error").on("error", () => unread.abort());
  process.once("SIGHUP", () => unread.abort());
  const signal = AbortSignal.any([interruption(), unread.signal]);
  return reportingErrors({ type: "runtime-result", status: "failed" }, async () => {
    const [{ runRequest }, { compact }] = await Promise.all([
      import("../../standalone/run.js"),
      import("../../standalone/state.js"),
    ]);
    const state = await runRequest({
      ...flags,
      context: await readJson(context),
      config: config === undefined ? undefined : await readJson(config),
      recoverInterrupted: recover,
      resume,
      signal,
      onEvent: (event) => emit({ type: "workflow-event", event }),
      onAgentEvent: (event) => emit({ type: "agent-event", ...event }),
      onVerificationOutput: (text) => emit({ type: "verification-output", text }),
      onSpan: (span) => emit({ type: "span", ...span }),
    });
    emit({ type: "runtime-result", ...compact(state) });
    return state.status === "succeeded" ? EXIT.success : state.status === "paused" ? EXIT.needsPerson : EXIT.failure;
  });
}

/** A program reads the error on stdout, and a person on stderr. */
async function reportingErrors<T>(line: object, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    emit({ ...line, error: messageOf(error) });
    throw error;
  }
}

/** One line, on a terminal too. JSON leaves DEL and the C1 controls as they are, and a terminal would obey them. */
function emit(value: object): void {
  process.stdout.write(`${JSON.stringify(value).replace(/[\p{Cc}\u2028\u2029]/gu, escaped)}\n`);
}

/** Reads a file, or with none stdin. */
async function readJson(file: string | undefined): Promise<unknown> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of file === undefined ? process.stdin : createReadStream(file)) {
      size += chunk.length;
      if (size > LARGEST_INPUT_BYTES) throw new Error("it is larger than 2 MiB");
      chunks.push(chunk);
    }
    return JSON.parse(decodeText(Buffer.concat(chunks)));
  } catch (error) {
    const cause = codeOf(error) === "ENOENT" ? "there is no such file" : messageOf(error);
    throw new CrewError(`Cannot read ${file ?? "stdin"} as JSON: ${cause}.`);
  }
}
