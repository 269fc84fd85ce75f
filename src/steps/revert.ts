import { z } from "zod";
import { describeConflict } from "../step-kit/conflicts.js";
import type { StepKind } from "../step-kit/context.js";
import { openCandidate } from "../step-kit/worktree.js";
import { plural, shortId } from "../system/text.js";
import { earlierAttempts, landingsOf, recall } from "../task/history.js";

/** Undoes another task's landings, by code. An agent is called only if that conflicts with later work. */
export const revert: StepKind = {
  async perform(context) {
    const { task, workflow, record } = context;
    if (task.reverts === null) return { kind: "parked", reason: "This task reverts nothing. Use: crew revert TASK" };
    const original = await context.api.call("gettask", { id: task.reverts });
    const commits = landingsOf(original.sessions).flatMap(({ commit, changed, earlier = [] }) =>
      changed ? [commit, ...earlier] : [],
    );
    if (commits.length === 0) return { kind: "parked", reason: `Task ${shortId(task.reverts)} has landed nothing.` };

    const candidate = await openCandidate(context);
    if (candidate.kind !== "opened") return candidate;
    const start = recall(earlierAttempts(context), "start_commit", z.string());
    if (start) await candidate.worktree.restore(start, "an interrupted revert");
    await record.save({ start_commit: start ?? candidate.commit });
    const { commit, conflicts } = await candidate.worktree.revert(commits, task.title);
    record.keep({ built: commit });
    if (conflicts.length > 0) {
      record.keep({ conflict: { commit, paths: conflicts } });
      const notes = describeConflict("Crew reversed the task's commits, and later work overlaps them.", conflicts);
      return { kind: "completed", notes, next: workflow.reworkTarget ?? undefined };
    }
    const next = workflow.steps.find(({ kind }) => kind === "integrate")?.name;
    return { kind: "completed", notes: `Reversed ${plural(commits.length, "commit")}.`, next };
  },
};
