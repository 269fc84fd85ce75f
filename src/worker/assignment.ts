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
