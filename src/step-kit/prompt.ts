import { textsOf } from "../api/events.js";
import type { Session } from "../api/session.js";
import { clipMiddle, listSome } from "../system/text.js";
import { earlierAttempts, recall, sentBackBy } from "../task/history.js";
import { readProfile } from "../task/profile.js";
import { findStep } from "../workflow/definition.js";
import type { StepContext } from "./context.js";
import { withoutVerdict } from "./report.js";

const LONGEST_QUOTE = 24_000;

export const VERDICT_FORMAT = [
  "End the report with one verdict line: `VERDICT: PASS` or `VERDICT: FAIL`. Code reads it, so it must be the last",
  "line, in plain capitals with no emphasis or code marks, and must appear nowhere else in the report.",
].join(" ");

export interface PromptParts {
  /** In place of the step's own instructions. */
  instructions?: string;
  /** What this kind of step adds, from `section()`. Empty ones are dropped. */
  sections?: readonly string[];
  /** What the report must hold for code to read it. */
  format?: readonly string[];
  /** The kinds of step whose reports the agent may see. All, by default. */
  reportsOf?: readonly string[];
  /** The reply has a field that puts a question to a person. */
  mayEscalate?: boolean;
  /** The name of that field, unless it is `escalation`. */
  questionField?: string;
}

export function section(title: string, body: string | null | undefined): string {
  return body?.trim() ? `# ${title}\n\n${body.trim()}` : "";
}

export function bullets(items: readonly string[]): string {
  return items.map((item) => `- ${item}`).join("\n");
}

/** Fences text so that nothing in it can close the fence and pass for Crew's own words. */
export function quote(text: string, longest = LONGEST_QUOTE): string {
  const body = clipMiddle(text.trim(), longest);
  const runs = body.match(/`{3,}/g) ?? [];
  const fence = "`".repeat(runs.reduce((most, run) => Math.max(most, run.length + 1), 3));
  return `${fence}\n${body}\n${fence}`;
}

export function joinSections(...sections: readonly string[]): string {
  return `${sections.filter((text) => text !== "").join("\n\n")}\n`;
}

/** Who the agent is, its instructions, the task, the earlier reports, and what went wrong. */
export function composePrompt(context: StepContext, parts: PromptParts = {}): string {
  const { step, catalog } = context;
  const { mayEscalate, questionField = "escalation" } = parts;
  const questions = mayEscalate ? `Only \`${questionField}\` reaches the owner.` : "Nobody can answer a question.";
  return joinSections(
    catalog.identities[step.identity] ?? "",
    section(`Your step: ${step.name}`, parts.instructions ?? step.instructions),
    projectConventions(context),
    describeTask(context),
    section("Reports from earlier steps", earlierReports(context, parts.reportsOf)),
    ...(parts.sections ?? []),
    section("Files that will not land", describeIgnored(recall(context, "ignored_files") ?? [])),
    ...whatWentWrong(context),
    section("Your report", [`Your last message is your report. ${questions}`, ...(parts.format ?? [])].join("\n\n")),
  );
}

/** The project's profile, if it is still what a person approved. */
export function projectConventions(context: Pick<StepContext, "home" | "project" | "record">): string {
  const state = readProfile(context);
  if (state.kind === "unapproved") {
    context.record.remark(`The project's profile was not used: ${state.problem}. See: crew profile show`);
  }
  if (state.kind !== "approved") return "";
  const rules = [...state.profile.shared, ...state.profile.local].map(({ topic, rule }) => `${topic}: ${rule}`);
  const standing =
    "The owner has approved these. Keep to those that bear on your step, unless the task says otherwise.";
  return section("The project's conventions", rules.length > 0 ? `${standing}\n\n${bullets(rules)}` : "");
}

export function describeIgnored(paths: readonly string[]): string {
  return paths.length > 0 ? `Git ignores these new files, so they are in no commit: ${listSome(paths, 30)}.` : "";
}

/** What an agent that remembers the task needs to hear on a retry or rework. */
export function whatWentWrong(context: StepContext): string[] {
  const sender = sentBackBy(context);
  const failed = earlierAttempts(context).findLast(({ status }) => status !== "paused");

  return [
    section(`${sender?.step} sent the work back`, sender && `Resolve every point.\n\n${quoteNotes(sender)}`),
    section("The last attempt at this step did not succeed", failed && quoteNotes(failed)),
    section("Advice from the task's owner", bullets(textsOf(context.events, "advice"))),
  ];
}

export function describeTask({ task }: Pick<StepContext, "task">): string {
  return joinSections(
    section("The task", `${task.title}\n\n${task.description}`),
    task.brief ? `## Brief\n\n${task.brief}` : "",
    task.acceptance.length > 0 ? `## Acceptance criteria\n\n${bullets(task.acceptance)}` : "",
  ).trim();
}

function earlierReports({ history, workflow, step }: StepContext, kinds?: readonly string[]): string {
  const latest = new Map<string, Session>();
  for (const session of history) {
    const source = findStep(workflow, session.step);
    if (session.status !== "completed" || session.skipped || !source?.role || source.name === step.name) continue;
    if (!kinds || kinds.includes(source.kind)) latest.set(source.name, session);
  }
  return [...latest].map(([name, session]) => `## ${name}\n\n${quoteNotes(session)}`).join("\n\n");
}

function quoteNotes({ failure_reason, notes }: Session): string {
  const reason = failure_reason && !notes?.includes(failure_reason) ? failure_reason : "";
  return quote(`${reason}\n\n${withoutVerdict(notes ?? "")}`);
}
