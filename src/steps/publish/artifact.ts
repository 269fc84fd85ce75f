import type { StepContext } from "../../step-kit/context.js";
import type { Outcome } from "../../step-kit/outcome.js";
import { inCheckout } from "../../step-kit/worktree.js";
import type { Command } from "../../system/command.js";
import { crashPoint } from "../../system/crash-point.js";
import { shortId } from "../../system/text.js";
import { keepFacts, recall, saveFacts } from "../../task/history.js";
import { type DeployedCommit, readProvenance } from "./provenance.js";
import { deployVariables, finishPublication, type Publication, type Publisher } from "./publication.js";
import { pollUntil } from "./watch.js";

/** Runs `deploy` on the target's tip, and believes only the commit that the deployment itself then reports. */
export const deployArtifact: Publisher = async (context) => {
  const { project, repository, settings } = context;
  const command = project.deploy;
  if (!command) {
    const reason = "The project's deploy_type is artifact, and it has no deploy command. Set deploy, or deploy_type.";
    return { kind: "parked", reason };
  }
  const { commit } = await repository.target({ fetch: true });
  const earlier = recall(context, "deployment");
  if (earlier) {
    // A worker that was killed has left its checkout.
    await repository.cleanup(context.task.id);
    // Another task may have deployed the tip meanwhile, which carries this one's work too.
    const either = [earlier.commit, commit];
    const running = shownBy(
      await awaitRollout(context, either, earlier.awaited ? 0 : settings.limits.rolloutMs),
      either,
    );
    if (running) return finishPublication(context, publicationOf(context, running));
  }
  return inCheckout(context, commit, (cwd) => deploy(context, command, commit, cwd));
};

async function deploy(context: StepContext, command: Command, commit: string, cwd: string): Promise<Outcome> {
  const { settings } = context;
  await saveFacts(context, { deployment: { commit, awaited: false } });
  crashPoint("publish:deploying");
  const { ok, end, summary, output } = await context.run(command, cwd, deployVariables(context, commit));
  if (!ok) {
    await saveFacts(context, { deployment: null });
    const kind = end.kind === "timed_out" ? "timed_out" : "failed";
    return { kind, reason: `${shortId(commit)} was not deployed: ${summary}.`, notes: output };
  }
  crashPoint("publish:deployed");
  const report = await awaitRollout(context, [commit], settings.limits.rolloutMs);
  if (shownBy(report, [commit])) return finishPublication(context, publicationOf(context, commit), cwd);

  keepFacts(context, { deployment: { commit, awaited: true } });
  const problem = report.kind === "reported" ? `it reports ${shortId(report.commit)}` : report.problem;
  const reason = `The deploy command succeeded, but the deployment does not confirm ${shortId(commit)}: ${problem}.`;
  return { kind: "parked", reason, notes: output };
}

function awaitRollout(context: StepContext, commits: readonly string[], waitMs: number): Promise<DeployedCommit> {
  const settled = (report: DeployedCommit) => shownBy(report, commits) !== undefined;
  return pollUntil(() => readProvenance(context), settled, { waitMs, signal: context.signal });
}

/** Which of `commits` the report names, in full or abbreviated. */
function shownBy(report: DeployedCommit, commits: readonly string[]): string | undefined {
  return report.kind === "reported" ? commits.find((commit) => commit.startsWith(report.commit)) : undefined;
}

function publicationOf({ project }: StepContext, commit: string): Publication {
  const where = project.deploy_slug ? ` to ${project.deploy_slug}` : "";
  return { commit, summary: `Deployed ${shortId(commit)}${where}, and the deployment reports that commit.` };
}
