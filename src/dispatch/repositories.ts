import type { Project } from "../api/project.js";
import { Masker } from "../system/masking.js";
import { ProcessScope } from "../system/process-scope.js";
import { secretsOf } from "../task/resources.js";
import { locateProject } from "../worker/clones.js";
import type { Crew } from "../worker/crew.js";
import { openEnvironment } from "../worker/environment.js";
import type { Repository } from "../worktree/contract.js";

/** A project's repository, for what belongs to no one task. `gitTimeoutMs` shortens the deadline of each git command. */
export function repositoryOf(
  crew: Pick<Crew, "home" | "log" | "settings">,
  project: Project,
  gitTimeoutMs = Infinity,
): Repository {
  const { home, log, settings } = crew;
  const masker = new Masker();
  masker.add(...secretsOf(home, settings, project));
  const limits = { ...settings.limits, gitTimeoutMs: Math.min(settings.limits.gitTimeoutMs, gitTimeoutMs) };
  return openEnvironment({
    ...locateProject(crew, project),
    settings: { ...settings, limits },
    resources: { scope: new ProcessScope(home.path("run", "dispatcher")), variables: {}, masker },
    warn: (message) => log.warn(masker.mask(message)),
  }).repository;
}
