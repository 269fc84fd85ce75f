import { readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { CrewError, messageOf } from "../../system/errors.js";

const ranges = z.record(z.string(), z.string()).default({});

const manifestSchema = z.object({
  name: z.string(),
  // It becomes a folder's name.
  version: z.string().regex(/^\d[\w.+-]*$/),
  files: z.array(z.string()).default([]),
  dependencies: ranges,
  devDependencies: ranges,
  optionalDependencies: ranges,
});

export type Manifest = z.output<typeof manifestSchema>;

export function readManifest(folder: string): Manifest {
  const file = join(folder, "package.json");
  try {
    return manifestSchema.parse(JSON.parse(readFileSync(file, "utf8")));
  } catch (error) {
    throw new CrewError(`It has no sound package.json (${messageOf(error).replace(/\s+/g, " ")}).`);
  }
}
