import { readFileSync } from "node:fs";
import { z } from "zod";
import type { StepContext } from "../../../step-kit/context.js";
import { writeFileAtomic } from "../../../system/files.js";
import { LEVELS } from "./version.js";

/** How many releases are remembered. Only those that overlap with a task that is still open matter. */
const KEPT = 100;

export const releaseSchema = z.object({
  version: z.string(),
  /** The greatest change that the version admits to. */
  level: z.enum(LEVELS),
  /** What is packed. Null until the version is on the target. */
  commit: z.string().nullable(),
  /** Every tarball that may have reached the registry. Packing twice need not give the same bytes. */
  tarballs: z.array(z.object({ integrity: z.string(), shasum: z.string() })),
  /** The registry has said that it has this version, so it is never sent again. */
  sent: z.boolean(),
});

/** One task's way to one version. */
export type NpmRelease = z.output<typeof releaseSchema>;

const entrySchema = releaseSchema.extend({ name: z.string() });

/**
 * The releases that the project's tasks have begun. It tells what a registry cannot: which commit a
 * version holds, and that a version is taken although no replica shows it yet. Losing it costs a needless release
 * at worst, since a task recovers from its own sessions.
 */
export function readLedger(context: StepContext, name: string): NpmRelease[] {
  return entries(context).filter((entry) => entry.name === name);
}

/** Makes the state of a release durable, for this task on its session and for the others in the ledger. */
export async function saveRelease(context: StepContext, name: string, release: NpmRelease): Promise<void> {
  await replaceEntry(context, name, release.version, [release]);
  await context.record.save({ npm_release: release });
}

/** Gives up a release of which nothing is in the registry. Its version is free for whoever next packs the tip. */
export async function dropRelease(context: StepContext, name: string, { version }: NpmRelease): Promise<void> {
  await replaceEntry(context, name, version, []);
  await context.record.save({ npm_release: null });
}

async function replaceEntry(
  context: StepContext,
  name: string,
  version: string,
  by: readonly NpmRelease[],
): Promise<void> {
  const others = entries(context).filter((entry) => entry.name !== name || entry.version !== version);
  const all = [...others, ...by.map((release) => ({ ...release, name }))];
  if (context.memo) await context.memo.write(all.slice(-KEPT));
  else writeFileAtomic(fileOf(context), JSON.stringify(all.slice(-KEPT)));
}

function entries(context: StepContext): z.output<typeof entrySchema>[] {
  try {
    return z
      .array(entrySchema)
      .parse(context.memo ? context.memo.read() : JSON.parse(readFileSync(fileOf(context), "utf8")));
  } catch {
    return [];
  }
}

function fileOf({ home, project }: StepContext): string {
  return home.path("published", `${project.id}.json`);
}
