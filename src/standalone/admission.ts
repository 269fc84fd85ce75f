import { OpenSpec } from "../steps/spec/openspec.js";
import { CrewError } from "../system/errors.js";
import { ProcessScope } from "../system/process-scope.js";
import { type Setup, unavailableProviders } from "../worker/crew.js";
import { requireCheckout } from "../worktree/in-place.js";
import { homeOf, type RunRequest } from "./request.js";

/** Refuses a run that could not get to its end, before it has a folder and before any agent is paid. */
export async function admitRun({ change, config, context }: RunRequest, setup: Setup): Promise<void> {
  if (!config.enabled) throw new CrewError('The configuration has "enabled": false. Set it to true to start a run.');
  const [missing] = unavailableProviders(setup).values();
  if (missing) throw new CrewError(missing);
  const scope = new ProcessScope(homeOf(context).path("run", "dispatcher"));
  const host = { scope, timeoutMs: setup.settings.limits.gitTimeoutMs };
  for (const { path } of context.repositories) await requireCheckout(path, host);
  const openspec = new OpenSpec(context.artifactRoot, change);
  if (openspec.has(openspec.folder)) {
    throw new CrewError(`${context.artifactRoot} already has ${openspec.folder}. Give the change a new name.`);
  }
}
