import type { StepKind } from "../../step-kit/context.js";
import { shortId } from "../../system/text.js";
import { landingsOf, sinceStepCompleted } from "../../task/history.js";
import { type Publisher, resumePublication } from "./publication.js";

const PUBLISHERS = new Map<string, Publisher>([
  ["npm", async (...args) => (await import("./npm/publisher.js")).publishToNpm(...args)],
  ["artifact", async (...args) => (await import("./artifact.js")).deployArtifact(...args)],
]);

/** Ships what the task landed, and completes only on the word of the registry or the deployment. */
export const publish: StepKind = {
  async perform(context) {
    const { project, history, repository } = context;
    if (project.deploy_type === "none") return { kind: "skipped", reason: "The project has no deploy_type." };
    const publisher = PUBLISHERS.get(project.deploy_type);
    if (!publisher) {
      const reason = `Crew cannot publish to "${project.deploy_type}". Set deploy_type to npm, artifact or none.`;
      return { kind: "parked", reason };
    }

    const landed = landingsOf(history).findLast(({ changed }) => changed)?.commit;
    if (!landed) return { kind: "skipped", reason: "The task landed nothing, so there is nothing to publish." };
    if (!landingsOf(sinceStepCompleted(context)).some(({ changed }) => changed)) {
      return { kind: "skipped", reason: `The task has landed nothing since ${shortId(landed)} was published.` };
    }
    return repository.exclusively(
      `publish-${project.id}`,
      async () => (await resumePublication(context)) ?? publisher(context, landed),
    );
  },
};
