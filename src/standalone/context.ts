import { realpathSync, statSync } from "node:fs";
import { isAbsolute } from "node:path";
import { z } from "zod";
import { providerId as portableId } from "../settings/providers.js";
import { CrewError, describeIssues } from "../system/errors.js";

/** With its links resolved, so that two names for one folder are one. */
const folder = z
  .string()
  .refine(isAbsolute, { error: "expected an absolute path", abort: true })
  .refine(isFolder, { error: ({ input }) => `there is no folder ${input}`, abort: true })
  .transform((path) => realpathSync(path));

const ownership = z.enum(["host", "core"]);

// Not strict: a host's context may carry fields of its own.
const contextSchema = z.object({
  schemaVersion: z.literal(1),
  runId: portableId,
  backlogRoot: folder,
  artifactRoot: folder,
  artifactRepositoryId: portableId,
  repositories: z.array(z.object({ id: portableId, name: z.string().optional(), path: folder })).min(1),
  ownership: z.object({
    git: z.literal("host", 'must be "host": a run never commits, so its caller has to'),
    backlog: ownership.default("host"),
    worktrees: ownership.default("host"),
  }),
  specs: z
    .array(
      z.object({
        id: z.union([z.string().min(1).max(200), z.number()]).transform(String),
        title: z.string().trim().min(1),
        description: z.string().default(""),
        repositoryIds: z.array(z.string()).default([]),
        acceptanceCriteria: z.array(z.string().trim().min(1)).default([]),
      }),
    )
    .min(1),
});

export type RuntimeContext = z.input<typeof contextSchema>;
export type ValidContext = z.output<typeof contextSchema>;

export function validateContext(value: unknown): ValidContext {
  const parsed = contextSchema.safeParse(value);
  const problem = parsed.success ? inconsistencyOf(parsed.data) : describeIssues(parsed.error);
  if (parsed.success && !problem) return parsed.data;
  throw new CrewError(`The context is not valid: ${problem}. See docs/spec.md.`);
}

function inconsistencyOf({ repositories, specs, artifactRoot, artifactRepositoryId }: ValidContext) {
  const ids = repositories.map(({ id }) => id);
  const twice = repeatedIn(ids) ?? repeatedIn(repositories.map(({ path }) => path));
  if (twice) return `repositories: ${twice} appears twice`;
  const spec = repeatedIn(specs.map(({ id }) => id));
  if (spec) return `specs: ${spec} appears twice`;
  const unknown = [artifactRepositoryId, ...specs.flatMap((s) => s.repositoryIds)].find((id) => !ids.includes(id));
  if (unknown !== undefined) return `"${unknown}" is not the id of one of its repositories`;
  if (repositories.some(({ id, path }) => id === artifactRepositoryId && path === artifactRoot)) return undefined;
  return `artifactRoot must be the path of the repository ${artifactRepositoryId}`;
}

function repeatedIn(values: readonly string[]): string | undefined {
  return values.find((value, index) => values.indexOf(value) !== index);
}

function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}
