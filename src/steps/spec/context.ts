import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Task } from "../../api/task.js";
import type { Outcome, StepContext, StepKind } from "../../step-kit/context.js";
import { localDay } from "../../system/clock.js";
import { crashPoint } from "../../system/crash-point.js";
import { writeFileAtomic } from "../../system/files.js";
import { shortId } from "../../system/text.js";
import { keepFacts, recall, saveFacts } from "../../task/history.js";
import { mainSpec, OpenSpec } from "./openspec.js";
import { type Current, inPlaceWorkspace, type StepWorkspace, worktreeWorkspace } from "./workspace.js";

/** What every step of the workflow works with. */
export interface SpecContext {
  context: StepContext;
  workspace: StepWorkspace;
  openspec: OpenSpec;
}

/** A kind of step that runs alike in a worktree and in place, on a change that is not archived. */
export function specStep(perform: (spec: SpecContext) => Promise<Outcome>): StepKind {
  return {
    async perform(context) {
      const { inPlace, task, record } = context;
      const workspace = inPlace ? await inPlaceWorkspace(context, inPlace) : await worktreeWorkspace(context);
      if (workspace.kind !== "workspace") return workspace;
      const change = inPlace?.change ?? recall(context, "change") ?? changeNameOf(task);
      keepFacts(context, { change });
      const openspec = new OpenSpec(workspace.files.cwd, change);
      if (reopenChange(context, openspec)) record.remark(`Took ${change} out of the archive, to be judged again.`);
      return perform({ context, workspace, openspec });
    },
  };
}

/** Keeps files that Crew itself wrote. No agent can mend a refusal of those. */
export async function keepDocuments({ workspace }: SpecContext, message: string): Promise<Current | Outcome> {
  const kept = await workspace.keep(message);
  return kept.kind === "fault" ? { kind: "parked", reason: kept.summary, notes: kept.message } : kept;
}

/** Marks the session for as long as files may be half written. A stop or a crash leaves the mark. */
export async function writing<T>(context: StepContext, work: () => Promise<T>): Promise<T> {
  const { signal } = context;
  await saveFacts(context, { writing: true });
  const result = await work().finally(() => keepFacts(context, { writing: signal.aborted }));
  signal.throwIfAborted();
  return result;
}

function changeNameOf({ title, id }: Task): string {
  const plain = title.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  return [...(plain.slice(0, 50).match(/[a-z0-9]+/g) ?? ["change"]), shortId(id).toLowerCase()].join("-");
}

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
function reopenChange(context: StepContext, openspec: OpenSpec): boolean {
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
