import { z } from "zod";
import { dispatchStateSchema, PAUSE_CAUSES, providerPauseSchema } from "../dispatch-state.js";
import { projectSchema } from "../project.js";
import { sessionSchema } from "../session.js";
import { costSchema, eventSchema, id, slug, taskSchema, time } from "../task.js";
import { type Action, nothing } from "./action.js";
import { importActions } from "./import.js";
import { noticeActions } from "./notices.js";
import { statsActions } from "./stats.js";

const config = z.object({ config: z.record(z.string(), z.string()) });
const provider = z.string().min(1).max(128);

export const spendRowSchema = z.object({
  day: z.iso.date(),
  project: z.string(),
  task_id: z.string(),
  title: z.string(),
  role: z.string().nullable(),
  provider: z.string().nullable(),
  input_tokens: z.number().nullable(),
  output_tokens: z.number().nullable(),
  cost: costSchema,
});
export type SpendRow = z.output<typeof spendRowSchema>;

export const stateActions = {
  getdispatchstate: {
    summary:
      "Read all that a dispatch decision needs. `task_id` narrows `ready_tasks` to one task, and with `alone` `active_sessions` and `hosts` are empty.",
    scopes: ["worker"],
    effect: "read",
    input: z.strictObject({ task_id: id.optional(), alone: z.boolean().optional() }),
    output: dispatchStateSchema,
  },
  acknowledge_poll: {
    summary: "Record that a tick has run.",
    scopes: ["worker"],
    effect: "bookkeeping",
    input: nothing,
    output: z.object({ last_polled_at: time.nullable().default(null) }),
  },
  getstate: {
    summary: "Read the whole board. On a large one, prefer `listtasks` and `gettask`.",
    scopes: ["worker"],
    effect: "read",
    input: nothing,
    output: config.extend({
      projects: z.array(projectSchema),
      tasks: z.array(taskSchema),
      sessions: z.array(sessionSchema),
      events: z.array(eventSchema),
      last_polled_at: time.nullable().default(null),
    }),
  },
  getconfig: {
    summary: "Read the config keys that have been set.",
    scopes: ["worker"],
    effect: "read",
    input: nothing,
    output: config,
  },
  updateconfig: {
    summary: "Set a config key. An empty value restores its default.",
    scopes: [],
    effect: "write",
    input: z.strictObject({ key: z.string().min(1).max(200), value: z.string().max(200_000) }),
    output: config,
  },
  pauseprovider: {
    summary: "Pause a provider for all tasks, until `until` or else for a delay that doubles each time.",
    scopes: ["worker"],
    effect: "write",
    input: z.strictObject({
      provider,
      cause: z.enum(PAUSE_CAUSES),
      message: z.string().min(1).max(1000),
      until: time.optional(),
    }),
    /** `first` is true for the one call that began the outage, which is the one to announce it. */
    output: z.object({ pause: providerPauseSchema, first: z.boolean() }),
  },
  resumeprovider: {
    summary: "End a provider's pause. With `paused_before`, only one that began before that time.",
    scopes: ["worker"],
    effect: "write",
    input: z.strictObject({ provider, paused_before: time.optional() }),
    output: z.object({ resumed: z.boolean() }),
  },
  getcosts: {
    summary: "Read spend, one row for each day, task, role and provider. Days are the board's local days.",
    scopes: [],
    effect: "read",
    input: z.strictObject({ project: slug.optional(), since: z.iso.date().optional(), until: z.iso.date().optional() }),
    output: z.object({ rows: z.array(spendRowSchema) }),
  },
  ...statsActions,
  ...importActions,
  ...noticeActions,
} satisfies Record<string, Action>;
