import type { StepContext } from "../../step-kit/context.js";
import { bullets, joinSections, quote, section } from "../../step-kit/prompt.js";
import { sessionsAfter } from "../../task/history.js";
import { briefRole, describePlan } from "./briefing.js";
import type { SpecContext } from "./context.js";

const MAY_ASK = "The exception is the field `question`, which can reach the owner when your confidence is low.";

export function briefArchitect(spec: SpecContext): string {
  const sections = [describeSpecs(spec), describeChecks(spec), describeEarlierDesign(spec)];
  return briefRole(spec, [...sections, describeAnswers(spec.context)], [MAY_ASK]);
}

export function describeAnswers({ history, step }: StepContext): string {
  const exchanges = history.flatMap(({ step: name, request, answer }) =>
    name === step.name && request && answer?.text
      ? [`You asked:\n\n${quote(request.message)}\n\nThe owner answered:\n\n${quote(answer.text)}`]
      : [],
  );
  return section("The owner's answers, which overrule your assumptions", exchanges.join("\n\n"));
}

function describeSpecs({ openspec }: SpecContext): string {
  const paths = Object.keys(openspec.mainSpecs());
  return section(
    "Existing specifications",
    paths.length > 0 ? `In ${openspec.root}:\n\n${bullets(paths)}` : "There are none yet.",
  );
}

/** The repositories for which the owner has set no check. */
export function uncheckedRepositories({ workspace: { scope } }: SpecContext): string[] {
  return scope.repositories
    .map(({ id }) => id)
    .filter((id) => !scope.checks.some((check) => check.repositoryId === id));
}

function describeChecks(spec: SpecContext): string {
  const { checks } = spec.workspace.scope;
  const bare = uncheckedRepositories(spec);
  return section(
    "Checks",
    joinSections(
      checks.length > 0 ? `Crew runs these, and you cannot change them:\n\n${describePlan(checks)}` : "",
      bare.length > 0 ? `These repositories have no check, so propose theirs: ${bare.join(", ")}.` : "Propose none.",
    ),
  );
}

function describeEarlierDesign({ context, openspec }: SpecContext): string {
  if (!openspec.has(openspec.folder)) return "";
  const { history, step } = context;
  const since = sessionsAfter(history, ({ step: name, status }) => name === step.name && status === "completed");
  const causes = [
    since.findLast(({ status }) => status === "rejected"),
    since.findLast(({ next }) => next === step.name),
  ];
  const why = causes.flatMap((session) => session?.notes ?? []).join("\n\n");
  return section(
    "An earlier design",
    joinSections(
      `One is in ${openspec.folder}, and some of it may be built. Yours replaces it whole, so read it and keep what ` +
        "still holds. Keep an edit that someone made to it only if it serves the criteria, and never one that weakens them.",
      why ? `Why you are asked again:\n\n${quote(why)}` : "",
    ),
  );
}
