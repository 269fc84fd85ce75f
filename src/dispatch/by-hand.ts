import { CrewError } from "../system/errors.js";
import { shortId } from "../system/text.js";
import type { Crew } from "../task/crew.js";
import { isTaskLocked } from "../task/lock.js";
import { runWorker } from "../worker/worker.js";
import { workflowOf } from "../workflow/definition.js";
import { pinnedWorkflow } from "../workflow/pin.js";
import { landingStep } from "../workflow/unlanded.js";
import { claimHere } from "./launcher.js";

/**
 * Performs a task's landing step in this process, and returns its session. The person stands in for the review;
 * the checks and the approvals hold as ever.
 */
export async function integrateByHand(crew: Crew, taskId: string, signal?: AbortSignal) {
  const { api, catalog, home } = crew;
  const refuse = (why: string) => new CrewError(`Cannot integrate ${shortId(taskId)}: ${why}`);
  const { task, sessions } = await api.call("gettask", { id: taskId });
  const recovers = task.state === "parked" || task.state === "done" || task.recover_to !== null;
  const workflow = recovers ? workflowOf(catalog, task) : pinnedWorkflow(catalog, task, sessions);
  const step = workflow && landingStep(workflow);
  if (!step) throw refuse(`the workflow ${task.workflow} lands nothing.`);
  if (task.status === "running" || isTaskLocked(home, taskId)) {
    throw refuse(`a worker has it. Stop that first: crew takeover ${shortId(taskId)}`);
  }

  if (recovers) await api.call("recovertask", { task_id: taskId, target_phase: step.name });
  const after = sessions.at(-1)?.id ?? null;
  const claimed = await claimHere(api, { task_id: taskId, step: step.name, identity: step.identity, after });
  if (claimed.kind === "refused") throw refuse(claimed.reason);
  await runWorker(crew, claimed.session, { byHand: true, signal });
  const ended = await api.call("gettask", { id: taskId });
  return ended.sessions.find(({ id }) => id === claimed.session.id) ?? claimed.session;
}
