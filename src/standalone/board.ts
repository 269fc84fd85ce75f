import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync } from "node:fs";
import type { CrewApi } from "../api/actions.js";
import { isApiError } from "../api/errors.js";
import { openBoard } from "../board/open.js";
import type { Home } from "../settings/home.js";
import { derivedId } from "../system/digest.js";
import { CrewError, messageOf } from "../system/errors.js";
import { writeFileAtomic } from "../system/files.js";
import { loadCatalog } from "../workflow/load.js";
import { standaloneWorkflow, WORKFLOW } from "./events.js";
import {
  homeOf,
  noSuchRun,
  type RunRequest,
  type RuntimeContext,
  type ValidContext,
  validateContext,
} from "./request.js";
import { type RunState, stateOf } from "./state.js";

const PROJECT = "run";

/** Room for each attempt to go through every step, and to be sent back once more for evidence that went stale. */
const SESSIONS_PER_ATTEMPT = 12;

export function taskIdOf({ backlogRoot, runId }: ValidContext): string {
  return derivedId(["run", backlogRoot, runId]);
}

/** Makes the run's folder: private to its owner, and hidden from git with no change to the repository's own files. */
export function makeRunFolder(home: Home): void {
  const files = { ".gitignore": "*\n", token: `${randomBytes(32).toString("base64url")}\n` };
  try {
    mkdirSync(home.path(".."), { recursive: true });
    mkdirSync(home.root, { recursive: true, mode: 0o700 });
    for (const [name, text] of Object.entries(files))
      if (!existsSync(home.path(name))) writeFileAtomic(home.path(name), text);
  } catch (error) {
    throw new CrewError(`Cannot keep the run's state in ${home.root}: ${messageOf(error)}. Name another backlogRoot.`);
  }
}

/** Puts the run on its private board as that board's one task. Repeating it finishes what a crash cut short. */
export async function fileRun(api: CrewApi, { change, config, context }: RunRequest): Promise<void> {
  const { projects } = await api.call("listprojects", {});
  if (projects.length === 0) await api.call("createproject", { id: PROJECT, repo_path: context.artifactRoot });
  // Somebody is waiting for the exit code, so a failure is reported and not retried.
  const policy = { maxConsecutiveFailures: 1, maxSessionsPerTask: SESSIONS_PER_ATTEMPT * config.limits.maxAttempts };
  for (const [key, value] of Object.entries(policy)) await api.call("updateconfig", { key, value: String(value) });
  const id = taskIdOf(context);
  await api.call("createtask", { id, title: change, project: PROJECT, workflow: WORKFLOW, filed_by: "runtime" });
}

/** Where a run stands. It takes no lock, so it is safe beside the process that owns the run. */
export async function readRunState(given: RuntimeContext): Promise<RunState> {
  return readState(validateContext(given));
}

export async function readState(context: ValidContext): Promise<RunState> {
  const home = homeOf(context);
  if (!existsSync(home.boardFile)) throw noSuchRun(context);
  const api = openBoard(home.boardFile);
  try {
    return stateOf(
      await api.call("gettask", { id: taskIdOf(context) }),
      standaloneWorkflow(loadCatalog(home)),
      context,
    );
  } catch (error) {
    throw isApiError(error, "not_found") ? noSuchRun(context) : error;
  } finally {
    await api.close();
  }
}
