import type { Task } from "../../api/task.js";
import type { StepContext, StepKind } from "../../step-kit/context.js";
import type { Outcome } from "../../step-kit/outcome.js";
import { shortId } from "../../system/text.js";
import { keepFacts, recall, saveFacts } from "../../task/history.js";
import { reopenChange } from "./archiving.js";
import { OpenSpec } from "./openspec.js";
import type { Current, StepWorkspace } from "./workspace.js";
import { inPlaceWorkspace } from "./workspace-in-place.js";
import { worktreeWorkspace } from "./workspace-worktree.js";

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
