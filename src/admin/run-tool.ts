import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { gitEnvironment } from "../git/environment.js";
import { Git, type GitHost } from "../git/git.js";
import { type Environment, namedVariables } from "../system/environment.js";
import { CrewError } from "../system/errors.js";
import { ProcessScope } from "../system/process-scope.js";
import { removeTree } from "../system/remove.js";
import { describeEnd, type ProcessResult, runProcess, succeeded } from "../system/run-process.js";
import { userTempFolder } from "../system/temp.js";
import { clipMiddle } from "../system/text.js";

export interface ToolOptions {
  cwd?: string;
  /** By default the user's whole environment, since they asked for this command. */
  env?: Environment;
  timeoutMs?: number;
  signal?: AbortSignal;
}

export interface ToolResult extends ProcessResult {
  ok: boolean;
  /** Its stderr or stdout, or how it ended if it printed nothing. */
  summary: string;
}

export function ownEnvironment(): Environment {
  return namedVariables(Object.keys(process.env));
}

/** Runs a program that belongs to no task, such as `tar` or `systemctl`. */
export function runTool(command: string, args: readonly string[], options: ToolOptions = {}): Promise<ToolResult> {
  return inScope(async (scope) => {
    const { cwd = "/", env = ownEnvironment(), timeoutMs = 120_000, signal } = options;
    const result = await runProcess({ command, args, cwd, env, timeoutMs, signal, scope });
    const summary = clipMiddle(result.stderr.trim() || result.stdout.trim(), 2000) || `it ${describeEnd(result.end)}`;
    return { ...result, ok: succeeded(result.end), summary };
  });
}

/** Returns what the program printed. A failure is a `CrewError` that begins with `failure`. */
export async function mustRun(failure: string, command: string, args: readonly string[], options?: ToolOptions) {
  const { ok, summary, stdout } = await runTool(command, args, options);
  options?.signal?.throwIfAborted();
  if (!ok) throw new CrewError(`${failure}: ${summary}`);
  return stdout;
}

/** Runs git outside any project. Like a task's git, it cannot prompt for credentials. */
export function runGit(cwd: string, args: readonly string[], env: Environment = {}) {
  return inScope((scope) => new Git(hostWithoutProject(scope, env), cwd, gitEnvironment(env)).run(args));
}

/** For git commands that belong to no task, and so run none of a project's commands. */
export function hostWithoutProject(scope: ProcessScope, env: Environment = {}): GitHost {
  const run = () => Promise.reject(new Error("Only a project has commands to run."));
  return { scope, env, timeoutMs: 60_000, run, warn() {}, addSecrets() {} };
}

async function inScope<T>(work: (scope: ProcessScope) => Promise<T>): Promise<T> {
  const folder = join(userTempFolder(), randomUUID());
  try {
    return await work(new ProcessScope(folder));
  } finally {
    removeTree(folder);
  }
}
