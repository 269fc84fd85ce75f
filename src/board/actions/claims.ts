import { randomUUID } from "node:crypto";
import type { ParsedInput } from "../../api/actions.js";
import { ApiError } from "../../api/errors.js";
import { type FactName, factOf, hasFact } from "../../api/facts.js";
import { type Session, sessionSchema, WORKERS_PER_SLOT } from "../../api/session.js";
import { isCurrent, isPaused } from "../../api/steering.js";
import { plural, shortId } from "../../system/text.js";
import type { Context, Handlers } from "../context.js";
import { announceStatus } from "../gated.js";
import { findPause } from "../records/pauses.js";
import { requireProject } from "../records/projects.js";
import { countRunning, findSession, saveSession, workerAfter } from "../records/sessions.js";
import { isRunning, requireTask, saveTask, stamp, type TaskEntry } from "../records/tasks.js";
import { movedOn, moveTask } from "../transitions.js";

type Claim = NonNullable<ParsedInput<"finishsession">["claim"]>;

const WAITS_TURN: FactName = "waits_turn";
const HOLDS_SLOT = `json_type(s.record, '$.data.${WAITS_TURN}') IS NOT 'true'`;

export const claimHandlers: Handlers<"claimtask"> = {
  claimtask(context, input) {
    const { store } = context;
    const entry = requireTask(store, input.task_id);
    const earlier = input.id && findSession(store, input.id);
    if (earlier) {
      if (earlier.task_id === input.task_id) return { session: earlier };
      throw new ApiError("conflict", `The session ${input.id} belongs to another task. Use a new id.`);
    }
    const refusal = movedOn(entry, input.after) ?? whyHeld(context, entry, input) ?? whyNoSlot(context, entry, input);
    if (refusal) throw new ApiError("conflict", `Cannot claim task ${shortId(input.task_id)}: ${refusal}.`);
    const session = startSession(context, entry, input);
    saveTask(store, entry);
    return { session };
  },
};

/** Claims the next step in the slot that the last one held, or returns null if the task may not go on just now. */
export function handOver(context: Context, entry: TaskEntry, ended: Session, claim: Claim): Session | null {
  if (hasFact(ended, WAITS_TURN) && whyNoSlot(context, entry, claim)) return null;
  if (whyHeld(context, entry, claim) || (claim.id && findSession(context.store, claim.id))) return null;
  return startSession(context, entry, { ...claim, worker: workerAfter(ended, claim.worker) });
}

function whyHeld(context: Context, entry: TaskEntry, claim: Claim): string | undefined {
  const { recover_to, project } = entry.task;
  if (isRunning(entry)) return "it has a running session";
  if (entry.blocked) return "it waits for tasks that are not done";
  if (recover_to !== null && recover_to !== claim.step) return `it has been recovered to ${recover_to}`;
  if (isPaused(requireProject(context.store, project))) return `the project ${project} is paused`;
  return whyProviderUnavailable(context, claim);
}

function whyProviderUnavailable({ store, now }: Context, { provider, provider_limit }: Claim): string | undefined {
  if (provider === undefined) return undefined;
  const pause = findPause(store, provider);
  if (pause && Date.parse(pause.until) > now.getTime())
    return `the provider ${provider} is paused until ${pause.until}`;
  if (pause && countRunning(store, "s.provider = ? AND s.started_at >= ?", provider, pause.until) > 0) {
    return `another session is probing the provider ${provider}`;
  }
  if (provider_limit && countRunning(store, "s.provider = ?", provider) >= provider_limit) {
    return `the provider ${provider} is at its limit of ${plural(provider_limit, "session")}`;
  }
  return undefined;
}

function whyNoSlot(
  { store }: Context,
  { task }: TaskEntry,
  claim: Claim & { host_limit?: number },
): string | undefined {
  const { simultaneity } = requireProject(store, task.project);
  if (countRunning(store, `t.project = ? AND ${HOLDS_SLOT}`, task.project) >= simultaneity) {
    return `the project ${task.project} is full, with a simultaneity of ${simultaneity}`;
  }
  const { worker, host_limit } = claim;
  if (!worker || !host_limit) return undefined;
  if (
    countRunning(store, `s.host = ? AND ${HOLDS_SLOT}`, worker.host) >= host_limit ||
    countRunning(store, "s.host = ?", worker.host) >= host_limit * WORKERS_PER_SLOT
  ) {
    return `the host ${worker.host} is at its limit of ${plural(host_limit, "session")}`;
  }
  return undefined;
}

function startSession(context: Context, entry: TaskEntry, { id, step, identity, provider, worker }: Claim): Session {
  const { latest, task } = entry;
  const goesOn = worker?.run && latest && isCurrent(task, latest);
  const carried = goesOn ? factOf(latest, "carried") : undefined;
  moveTask(context, entry, "in_progress");
  entry.task.recover_to = null;
  const session = sessionSchema.parse({
    id: id ?? randomUUID(),
    task_id: entry.task.id,
    step,
    identity,
    status: "running",
    started_at: stamp(context, entry),
    provider,
    worker,
    data: carried === undefined ? {} : { carried: carried },
  });
  saveSession(context.store, entry, session);
  announceStatus(context, entry);
  return session;
}
