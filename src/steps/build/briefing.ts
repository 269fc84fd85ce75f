import { z } from "zod";
import type { AgentCall, StepContext } from "../../step-kit/context.js";
import { bullets, composePrompt, joinSections, section, VERDICT_FORMAT, whatWentWrong } from "../../step-kit/prompt.js";
import { taskDigest } from "../../step-kit/receipts.js";
import { inWorktree } from "../../step-kit/worktree.js";
import { describeCommand } from "../../system/command.js";
import { deliversBranch } from "../../task/delivery.js";
import { sinceLanding } from "../../task/history.js";
import type { TaskWorktree } from "../../worktree/contract.js";

const amount = z.number().nullable();
export const conversationSchema = z.object({
  id: z.string(),
  totals: z.object({ inputTokens: amount, outputTokens: amount, costUsd: amount }).optional(),
});

/** The first call of a writing step. `news` is what Crew has found since the agent last spoke. */
export async function firstCall(context: StepContext, worktree: TaskWorktree, news = ""): Promise<AgentCall> {
  const prompt = composePrompt(context, {
    sections: [section("Your worktree", describeWorktree(context, worktree)), news],
    format: [
      ...(await markers(context)),
      `Pass if the work is complete, and fail if you could not do it. ${VERDICT_FORMAT}`,
    ],
  });
  const conversation = earlierConversation(context);
  context.record.keep({ task_text: taskDigest(context.task) });
  const reminder = "Go on with the task in the same worktree, then report as before, ending with the verdict line.";
  const resume = conversation && { conversation, prompt: joinSections(...whatWentWrong(context), news, reminder) };
  return { ...inWorktree(worktree, "all"), prompt, resume };
}

function describeWorktree({ project, ports }: StepContext, { cwd, branch }: TaskWorktree): string {
  const checks = project.checks.map((command) => `\`${describeCommand(command)}\``).join(", ");
  return bullets([
    `You are in ${cwd}, on the branch ${branch}. Change nothing outside this worktree.`,
    "Leave your edits in the files: Crew commits, merges and pushes. Do not switch branches, rebase or push.",
    "Never run `git stash`. The stash is shared with the owner's own checkout.",
    `Other tasks run beside you. For a server use $PORT (the ports ${ports.first} to ${ports.last} are yours).`,
    checks
      ? `When you finish, Crew runs ${checks}. The work goes no further until they pass.`
      : "The project has no checks set up, so try your work yourself.",
  ]);
}

async function markers({ repository, project }: StepContext): Promise<string[]> {
  const subjects = await repository.recentSubjects(8);
  const lines = [
    "Include the line `commit_message: <subject>`: one line for the task's whole change, in the convention of " +
      `this repository's latest commits:\n\n${bullets(subjects)}`,
    "If the task truly needs no change to any file, include the line `NO_CHANGES: <reason>`.",
  ];
  const release =
    "This package is published when the work lands. Include the line `release: patch`, `release: minor` " +
    "for a new feature, or `release: major` if existing users would break.";
  const version =
    "Crew cannot commit to this project's target branch, so raise the version by that much yourself, once, " +
    "in package.json and its lockfile.";
  if (project.deploy_type !== "npm") return lines;
  return [...lines, deliversBranch(project) ? `${release} ${version}` : release];
}

/** The conversation that built the work so far. One that ended in a failure may be the cause, and is not resumed. */
function earlierConversation({ history, step, agent, task }: StepContext) {
  const last = sinceLanding(history).findLast(
    (session) => session.step === step.name && "conversation" in session.data,
  );
  if (!last || last.provider !== agent.provider || (last.status !== "completed" && last.status !== "paused")) return;
  // The short prompt leaves the task out, so it will do only while the task reads as it did.
  if (last.data.task_text !== taskDigest(task)) return;
  return conversationSchema.safeParse(last.data.conversation).data;
}
