import { z } from "zod";
import { id, time } from "./task.js";

/** Where the runs of a project that names no queue go. */
export const DEFAULT_QUEUE = "crew";
/** How often a host tells the board that it is there. After three missed reports it is offline. */
export const HOST_REPORT_MS = 10_000;

/** A host that neither the board nor Temporal has heard from for this long has lost its runs. */
export function leaseMs({ heartbeatTimeoutMs }: { heartbeatTimeoutMs: number }): number {
  return Math.min(heartbeatTimeoutMs, 30_000);
}

export const queueName = z
  .string()
  .max(80)
  .regex(/^[A-Za-z0-9][\w.-]*$/, "expected a queue's name: letters, digits, dots, dashes and underscores");

/** Why a host gave a run back without claiming it. */
export const declineSchema = z.object({
  task_id: id,
  /** The task's latest session at the time. */
  after: id.nullable(),
  reason: z.string().min(1).max(2000),
  fix: z.string().max(1000).optional(),
  until: time,
});

/** A machine that has joined with `crew worker`. Its name is its token's. */
export const joinedHostSchema = z.object({
  name: z.string(),
  queue: z.string(),
  slots: z.int(),
  version: z.string(),
  seen_at: time,
  online: z.boolean(),
  declined: z.array(declineSchema).default([]),
});

export type JoinedHost = z.output<typeof joinedHostSchema>;
