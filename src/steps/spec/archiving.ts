import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { StepContext } from "../../step-kit/context.js";
import { localDay } from "../../system/clock.js";
import { crashPoint } from "../../system/crash-point.js";
import { writeFileAtomic } from "../../system/files.js";
import { recall, saveFacts } from "../../task/history.js";
import { mainSpec, type OpenSpec } from "./openspec.js";

/** Moves the change into the archive, and replaces each main specification. Returns the archive's folder. */
export async function archiveChange(context: StepContext, openspec: OpenSpec, names: readonly string[]) {
  const day = localDay(new Date());
  let count = 1;
  while (openspec.has(openspec.archiveFolder(day, count))) count++;
  const folder = openspec.archiveFolder(day, count);
  const copies = join("replaced", context.sessionId);
  const specs = names.map((name) => {
    const text = openspec.read(mainSpec(name));
    if (text !== undefined) writeFileAtomic(join(context.evidenceDir, copies, mainSpec(name)), text);
    return [name, text === undefined ? null : copies];
  });
  await saveFacts(context, { archiving: { day, count, specs: Object.fromEntries(specs) } });
  // The folder moves first here and last on the way back, so that its place tells whether there is anything to undo.
  openspec.move(openspec.folder, folder);
  crashPoint("archive:moved");
  for (const name of names) openspec.write(mainSpec(name), openspec.read(`${folder}/specs/${name}/spec.md`) ?? "");
  crashPoint("archive:written");
  return folder;
}

/**
 * Takes back Crew's own archiving, finished or cut short, so that the steps see the change as it was reviewed.
 * A main specification that someone has changed since is left as it is. Returns whether there was anything to do.
 */
export function reopenChange(context: StepContext, openspec: OpenSpec): boolean {
  const intent = recall(context, "archiving");
  if (!intent) return false;
  const folder = openspec.archiveFolder(intent.day, intent.count);
  if (!openspec.has(folder) || openspec.has(openspec.folder)) return false;
  for (const [name, copies] of Object.entries(intent.specs)) {
    if (openspec.read(mainSpec(name)) !== openspec.read(`${folder}/specs/${name}/spec.md`)) continue;
    const copy = copies && join(context.evidenceDir, copies, mainSpec(name));
    if (copy === null) openspec.remove(mainSpec(name));
    else if (existsSync(copy)) openspec.write(mainSpec(name), readFileSync(copy, "utf8"));
  }
  openspec.move(folder, openspec.folder);
  return true;
}
