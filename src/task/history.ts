import { z } from "zod";
import type { Session } from "../api/session.js";
import type { StepContext } from "../step-kit/context.js";
import { findStep } from "../workflow/definition.js";

type Past = Pick<StepContext, "history" | "workflow" | "step">;

/** `earlier` are the other commits that carry the change, where it was rebased onto the target. */
const landedSchema = z.object({ commit: z.string(), changed: z.boolean(), earlier: z.array(z.string()).optional() });
export type Landed = z.output<typeof landedSchema>;

/** This step's unfinished attempts since the task last came to it, oldest first. */
export function earlierAttempts({ history, step }: Past): Session[] {
  const over = ({ step: name, status }: Session) =>
    name !== step.name || status === "completed" || status === "rejected";
  return history.slice(history.findLastIndex(over) + 1);
}

/** The sessions in which a step of this kind did its work, oldest first. */
export function completedOfKind({ history, workflow }: Past, kind: string): Session[] {
  return history.filter(
    ({ step, status, skipped }) => status === "completed" && !skipped && findStep(workflow, step)?.kind === kind,
  );
}

/** The latest value that any of `sessions` stored under `key`. */
export function recall<T>(sessions: readonly Session[], key: string, schema: z.ZodType<T>): T | undefined {
  for (const { data } of sessions.toReversed()) {
    const found = key in data ? schema.safeParse(data[key]) : undefined;
    if (found?.success) return found.data;
  }
  return undefined;
}

/** The task's landings, oldest first. One that `changed` nothing names the target's tip at the time. */
export function landingsOf(sessions: readonly Session[]): Landed[] {
  const all = sessions.flatMap(({ data }) => landedSchema.safeParse(data.landed).data ?? []);
  return all.filter(({ commit }, index) => all.findIndex((other) => other.commit === commit) === index);
}

/** The sessions since the task last landed. */
export function sinceLanding(history: readonly Session[]): Session[] {
  return history.slice(history.findLastIndex(({ data }) => "landed" in data) + 1);
}

/** The session that sent the work back to this step, if the step has not completed since. */
export function sentBackBy({ history, step, workflow }: Past): Session | undefined {
  if (step.name !== workflow.reworkTarget) return undefined;
  const done = history.findLastIndex(({ step: name, status }) => name === step.name && status === "completed");
  return history
    .slice(done + 1)
    .findLast(({ status, next, skipped }) => status === "rejected" || (next === step.name && !skipped));
}
