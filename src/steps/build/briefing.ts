import { resumable } from "../../step-kit/asking.js";
import type { AgentCall, StepContext } from "../../step-kit/context.js";
import { bullets, composePrompt, joinSections, section, VERDICT_FORMAT, whatWentWrong } from "../../step-kit/prompt.js";
import { inWorktree } from "../../step-kit/worktree.js";
import { worktreeRules } from "../../step-kit/writing.js";
import { describeCommand } from "../../system/command.js";
import { deliversBranch } from "../../task/delivery.js";
import { sinceLanding } from "../../task/history.js";
import type { TaskWorktree } from "../../worktree/contract.js";

/** The first call of a writing step. `news` is what Crew has found since the agent last spoke. */
export async function firstCall(context: StepContext, worktree: TaskWorktree, news = ""): Promise<AgentCall> {
  const prompt = composePrompt(context, {
    sections: [section("Your worktree", describeWorktree(context, worktree)), news],
    format: [
      ...(await markers(context)),
      `Pass if the work is complete, and fail if you could not do it. ${VERDICT_FORMAT}`,
    ],
  });
  const conversation = resumable(context, sinceLanding(context.history));
  const reminder = "Go on with the task in the same worktree, then report as before, ending with the verdict line.";
  const resume = conversation && { conversation, prompt: joinSections(...whatWentWrong(context), news, reminder) };
  return { ...inWorktree(worktree, "all"), prompt, resume };
}

function describeWorktree({ project, ports }: StepContext, worktree: TaskWorktree): string {
  const checks = project.checks.map((command) => `\`${describeCommand(command)}\``).join(", ");
  return bullets([
    ...worktreeRules(worktree),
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
