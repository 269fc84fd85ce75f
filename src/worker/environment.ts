import type { Project } from "../api/project.js";
import type { GitHost } from "../git/git.js";
import { gitBarrier, openRepository } from "../landing/repository.js";
import type { Settings } from "../settings/schema.js";
import type { TaskEnvironment } from "../step-kit/context.js";
import { describeCommand, runCommand } from "../system/command.js";
import { childEnvironment, namedVariables } from "../system/environment.js";
import { lineReader } from "../system/lines.js";
import type { TaskResources } from "../task/resources.js";
import type { Transcript } from "../task/transcript.js";
import type { Clone } from "../worktree/clone.js";

export interface EnvironmentOptions {
  project: Project;
  /** Made on first use. */
  clone?: Clone;
  settings: Settings;
  resources: Pick<TaskResources, "scope" | "variables" | "masker">;
  transcript?: Pick<Transcript, "write"> & { full?: boolean };
  warn(message: string): void;
  signal?: AbortSignal;
}

/** A project's repository and commands, with their deadlines, environment, masking and transcript. */
export function openEnvironment(
  options: EnvironmentOptions,
): Pick<TaskEnvironment, "env" | "repository" | "run" | "addSecrets" | "mask"> {
  const { project, settings, transcript, signal, warn } = options;
  const { scope, variables, masker } = options.resources;
  const passed = project.env.filter((name) => name !== settings.board?.tokenEnv);
  const env = { ...childEnvironment(passed), ...variables };
  const addSecrets = (values: string[]) => masker.add(...values);

  const run: TaskEnvironment["run"] = async (command, cwd, extra, cancel) => {
    const stop = cancel && signal ? AbortSignal.any([signal, cancel]) : (cancel ?? signal);
    transcript?.write({ type: "command", text: describeCommand(command) });
    // Whole lines, so that no secret is split across two entries and escapes the mask.
    const lines = lineReader((text) => transcript?.write({ type: "output", text }), 100_000);
    const result = await runCommand(command, {
      cwd,
      env: { ...env, ...gitBarrier(cwd), ...extra },
      scope,
      timeoutMs: settings.limits.commandTimeoutMs,
      signal: stop,
      onOutput: (text) => transcript?.full || lines.write(text),
    });
    lines.end();
    stop?.throwIfAborted();
    if (!result.ok) transcript?.write({ type: "notice", text: result.summary, is_error: true });
    return { ...result, output: masker.mask(result.output) };
  };

  const host: GitHost = {
    scope,
    signal,
    timeoutMs: settings.limits.gitTimeoutMs,
    env: { ...namedVariables(passed), ...variables },
    run: (command, cwd) => run(command, cwd),
    warn,
    addSecrets,
  };
  const repository = openRepository(project, host, options.clone);
  return { env, repository, run, addSecrets, mask: (text) => masker.mask(text) };
}
