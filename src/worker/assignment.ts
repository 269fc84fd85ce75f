import { z } from "zod";
import { sessionSchema } from "../api/session.js";
import { settingsSchema } from "../settings/schema.js";
import { catalogSchema } from "../workflow/definition.js";

/** What a worker process reads on stdin. It carries its dispatcher's settings, which may be the last good ones. */
export const assignmentSchema = z.object({
  home: z.string(),
  session: sessionSchema,
  settings: settingsSchema,
  catalog: catalogSchema,
});

export type Assignment = z.output<typeof assignmentSchema>;

/**
 * Left to itself V8 gives a busy process 48 MB for young objects and four threads with memory of their own, and lets
 * garbage pile up from one task to the next. There may be a hundred workers, and each mostly waits.
 */
export const WORKER_FLAGS = ["--max-semi-space-size=2", "--v8-pool-size=1", "--expose-gc"];
