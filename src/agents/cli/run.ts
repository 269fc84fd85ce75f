import { parseJson, clipMiddle } from "../../system/text.js";
import { stripVTControlCharacters } from "node:util";
import { type Deadline, wakingDeadline } from "../../system/clock.js";
import { lineReader } from "../../system/lines.js";
import { describeEnd, type ProcessResult, runProcess } from "../../system/run-process.js";
import type { AgentEnd } from "../executor.js";
import type { CliAdapter, CliCall } from "./adapter.js";
import { probe } from "./probe.js";
import { type CliEnd, Progress } from "./progress.js";

const STDERR_CHARS = 2000;
/** How commander, clap and yargs refuse an argument. */
const REFUSED_FLAG =
  /^.*(unknown (option|command|arguments?)|unexpected argument|unrecognized (option|subcommand)|invalid values?\b|argument '.*' is invalid).*$/im;

/** Runs a CLI once, under the request's deadlines. When this returns, nothing that it started is still running. */
export async function runCli(adapter: CliAdapter, call: CliCall): Promise<{ outcome: CliEnd; progress: Progress }> {
  const { request, program } = call;
  const stop = new AbortController();
  let grace: Deadline | undefined;
  const progress = new Progress(request, (ms) => {
    grace?.cancel();
    grace = wakingDeadline(ms, () => stop.abort());
  });
  const launch = await adapter.launch(call, progress);

  let spoke = false;
  const stdout = lineReader((line) => {
    // An exception for each line of a flood would take longer than the flood.
    const message = line.trimStart().startsWith("{") ? parseJson(line) : undefined;
    if (message === undefined) return;
    spoke = true;
    launch.onMessage(message);
  });
  const stderr = lineReader((line) => launch.onStderrLine?.(stripVTControlCharacters(line)), 64_000);
  try {
    const result = await runProcess({
      command: program.command,
      args: launch.args,
      cwd: request.cwd,
      env: { ...program.env, ...request.env, ...launch.env },
      scope: request.scope,
      stdin: launch.stdin,
      timeoutMs: request.limits.timeoutMs,
      idleTimeoutMs: request.limits.idleTimeoutMs,
      signal: AbortSignal.any([request.signal, stop.signal]),
      onStdout: stdout.write,
      onStderr: stderr.write,
    });
    const { kind } = result.end;
    // What a CLI says as it is being stopped is no result.
    const interrupted = kind === "timed_out" || (kind === "cancelled" && !stop.signal.aborted);
    stdout.end();
    stderr.end();
    launch.onExit?.(result);
    progress.flush();
    const outcome = interrupted && progress.outcome?.kind !== "finished" ? undefined : progress.outcome;
    return { progress, outcome: outcome ?? (await withoutResult(adapter, call, result, spoke)) };
  } finally {
    grace?.cancel();
  }
}

async function withoutResult(
  adapter: CliAdapter,
  call: CliCall,
  run: ProcessResult,
  spoke: boolean,
): Promise<AgentEnd> {
  const ending = `${adapter.title} ${describeEnd(run.end)}`;
  if (run.end.kind === "cancelled") return { kind: "cancelled" };
  if (run.end.kind === "timed_out") {
    const setting = run.end.deadline === "idle" ? "idleTimeoutMs" : "timeoutMs";
    return { kind: "timed_out", message: `${ending} (limits.${setting} in crew.json).` };
  }
  const stderr = stripVTControlCharacters(run.stderr).trim();
  // Once the agent has begun, such words on stderr may be a tool's.
  const refusal = spoke ? undefined : REFUSED_FLAG.exec(stderr)?.[0];
  if (refusal) {
    const version = await probe(call.program, ["--version"]);
    const installed = (version.ok && /\d+\.\d+\S*/.exec(version.output)?.[0]) || "(version unknown)";
    return {
      kind: "misconfigured",
      message:
        `${adapter.title} ${installed} refused Crew's arguments (${refusal.trim()}). ` +
        `Install the version that Crew is tested with: ${adapter.install}@${adapter.testedVersion}`,
    };
  }
  return { kind: "failed", message: `${ending} and gave no result. ${clipMiddle(stderr, STDERR_CHARS)}`.trim() };
}


