import { z } from "zod";
import type { Action } from "../../api/actions/action.js";
import { type ActionName, actions, isActionName } from "../../api/actions.js";

const task = z.string().describe("A task's id, or enough of its start to tell it from the others.");

interface Offer {
  /** The action's fields that the tool takes. Any other is refused. */
  fields: string[];
  /** Those that it takes in another form. */
  changed?: z.ZodRawShape;
  /** In place of the action's summary. */
  description?: string;
}

/**
 * An assistant files tasks and reads. The list is closed, and so are its fields: `updatetask` could mark a task done
 * or move it off a gated workflow, and `parktask` and `logevent` write notes, which steps act on.
 */
const OFFERS = {
  createtask: {
    fields: ["title", "description", "brief", "acceptance", "workflow", "priority", "profile", "dedupe_key"],
    changed: {
      project: z.string().optional().describe("Needed only where there are several, and this folder is in none."),
      state: z.enum(["todo", "parked"]).optional().describe("A parked task waits for a person to queue it."),
      deps: z.array(task).max(1000).optional().describe("The tasks that must be done first."),
    },
    description:
      "File a task for Crew's agents, who will build, review and land it unattended. They see only this text: put " +
      "the whole specification in `description`, or in `brief` if it is long. Leave out `workflow` to let Crew choose.",
  },
  listtasks: {
    fields: ["project", "state", "workflow", "order", "cursor"],
    changed: { limit: z.int().min(1).max(200).default(50) },
  },
  gettask: { fields: [], changed: { task_id: task } },
  explaintasks: { fields: ["project"], changed: { task_id: task.optional() } },
  getdiff: { fields: ["landed", "patch"], changed: { task_id: task } },
  gettranscript: { fields: ["cursor"], changed: { task_id: task } },
  listprojects: { fields: [] },
  listworkflows: { fields: [] },
  getcosts: { fields: ["project", "since", "until"] },
  gethost: { fields: [] },
} satisfies Partial<Record<ActionName, Offer>>;

export interface Tool {
  name: ActionName;
  description: string;
  readOnly: boolean;
  input: z.ZodObject;
}

export function listTools(): Tool[] {
  const offers: Partial<Record<ActionName, Offer>> = OFFERS;
  return Object.keys(offers)
    .filter(isActionName)
    .map((name) => {
      const { summary, effect, input }: Action = actions[name];
      const { fields = [], changed, description = summary } = offers[name] ?? {};
      const kept = Object.entries(shapeOf(input)).filter(([field]) => fields.includes(field));
      const shape = { ...Object.fromEntries(kept), ...changed };
      return { name, description, readOnly: effect === "read", input: z.strictObject(shape) };
    });
}

function shapeOf(schema: z.core.$ZodType): z.ZodRawShape {
  if (schema instanceof z.ZodPipe) return shapeOf(schema.in);
  return schema instanceof z.ZodObject ? schema.shape : {};
}
