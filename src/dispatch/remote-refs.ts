import { isApiError } from "../api/errors.js";
import type { Project } from "../api/project.js";
import { messageOf } from "../system/errors.js";
import type { Crew } from "../worker/crew.js";
import { carriedBy } from "../worker/relay/carried.js";
import type { RemoteRef } from "../worktree/remote/contract.js";
import { repositoryOf } from "./repositories.js";

const GIT_TIMEOUT_MS = 30_000;

/** Makes the remote refuse a session's landing. If it cannot, the task's next host does so before it lands. */
export async function withdrawPermit(crew: Crew, projectId: string, sessionId: string): Promise<void> {
  const project = (await crew.api.call("listprojects", {})).projects.find(({ id }) => id === projectId);
  if (project) await prune(crew, project, (found) => found.kind === "permit" && found.sessionId === sessionId);
}

/** Deletes the permits of ended sessions, and the commits of tasks that have landed all their work and are done. */
export function tidyRemote(crew: Crew, project: Project, open: ReadonlySet<string>): Promise<void> {
  const { api } = crew;
  async function isSpent(found: RemoteRef): Promise<boolean> {
    if (found.kind === "permit") {
      return (await api.call("getsession", { session_id: found.sessionId })).session.status !== "running";
    }
    if (open.has(found.taskId)) return false;
    const { task, sessions } = await api.call("gettask", { id: found.taskId });
    return task.state === "done" && carriedBy(sessions)?.work === null;
  }
  return prune(crew, project, (found) =>
    isSpent(found).catch((error: unknown) => {
      // It is another board's.
      if (isApiError(error, "not_found", "invalid")) return false;
      throw error;
    }),
  );
}

async function prune(crew: Crew, project: Project, isSpent: (found: RemoteRef) => boolean | Promise<boolean>) {
  if (project.repo_url === null) return;
  const problem = await repositoryOf(crew, project, GIT_TIMEOUT_MS)
    .shared.prune(isSpent)
    .then((trouble) => trouble?.reason, messageOf);
  if (problem) crew.log.warn({ project: project.id }, `Could not tidy the remote: ${problem}`);
}
