import type { DiscoveredFact, Intake, OpenQuestion } from "../../../api/gated-facts.js";
import { bullets, section } from "../../../step-kit/prompt.js";
import type { GatedState } from "../state.js";

export function allDecisions(intake: Intake, { decisions }: Pick<GatedState, "decisions">): string[] {
  return [...intake.decisions, ...decisions.map(({ text }) => text)];
}

export function describeIntake(intake: Intake, state: Pick<GatedState, "decisions">): string {
  const list = (title: string, items: string[]) => (items.length > 0 ? `${title}:\n${bullets(items)}` : []);
  return [
    `Objective: ${intake.objective}`,
    list(
      "Success",
      intake.success.map(({ id, text }) => `${id}: ${text}`),
    ),
    list("Constraints", intake.constraints),
    list("Decisions, which are final", allDecisions(intake, state)),
    `Risk: ${intake.risk}. ${intake.risk_reason}`,
  ]
    .flat()
    .join("\n\n");
}

export function describeTargets(targets: readonly OpenQuestion[]): string {
  return bullets(
    targets.map(({ id, status, question, after, note }) => {
      const order = after.length > 0 ? `, after ${after.join(", ")}` : "";
      return `${id} [${status}${order}] ${question}${note && ` (${note})`}`;
    }),
  );
}

export function describeEvidence(evidence: readonly DiscoveredFact[]): string {
  return bullets(
    evidence.map(({ id, target, stale, fact, sources }) => {
      const paths = sources.map(({ path }) => path).join(", ");
      return `${id} [for ${target}${stale ? ", STALE" : ""}] ${fact} (from ${paths})`;
    }),
  );
}

/** Only for a project that is a folder of a larger repository. */
export function describeFolder(folder: string): string {
  const paths = "Give every path from the repository's top. Commands run in the project's folder.";
  return section("Where the project is", folder && `The project is the folder ${folder} of its repository. ${paths}`);
}
