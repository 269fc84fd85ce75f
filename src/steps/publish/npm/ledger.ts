import { z } from "zod";
import { npmReleaseSchema } from "../../../api/facts.js";
import type { StepContext } from "../../../step-kit/context.js";
import { readJsonFile, writeFileAtomic } from "../../../system/files.js";
import { saveFacts } from "../../../task/history.js";

/** How many releases are remembered. Only those that overlap with a task that is still open matter. */
const KEPT = 100;

export type NpmRelease = z.output<typeof npmReleaseSchema>;

const entrySchema = npmReleaseSchema.unwrap().extend({ name: z.string() });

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
  await saveFacts(context, { npm_release: release });
}

/** Gives up a release of which nothing is in the registry. Its version is free for whoever next packs the tip. */
export async function dropRelease(context: StepContext, name: string, { version }: NpmRelease): Promise<void> {
  await replaceEntry(context, name, version, []);
  await saveFacts(context, { npm_release: null });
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
  const schema = z.array(entrySchema);
  return (context.memo ? schema.safeParse(context.memo.read()).data : readJsonFile(fileOf(context), schema)) ?? [];
}

function fileOf({ home, project }: StepContext): string {
  return home.path("published", `${project.id}.json`);
}
