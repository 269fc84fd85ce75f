import type { Task } from "../api/task.js";
import type { ListedIssue, Vouching } from "../forge/forge.js";
import { clip } from "../system/text.js";

const LONGEST_DESCRIPTION = 4500;

const PRIORITY_LABELS = [
  ["high", /^(priority\W*(high|highest|urgent|critical)|high\W*priority|urgent|critical|p[01])$/],
  ["low", /^(priority\W*(low|lowest)|low\W*priority|p[34])$/],
] as const;

const WORKFLOW_LABELS = new Map([
  ["bug", "bugfix"],
  ["documentation", "docs"],
  ["docs", "docs"],
  ["chore", "chore"],
]);

type Fields = Pick<Task, "title" | "description" | "brief" | "priority" | "workflow">;

/** The task that an issue asks for. With no label that names one of `workflows`, Triage chooses. */
export function taskFor(
  { number, url }: ListedIssue,
  { title, body, labels }: Extract<Vouching, { kind: "vouched" }>,
  hasWorkflow: (name: string) => boolean,
): Fields {
  const isLong = body.length > LONGEST_DESCRIPTION;
  const named = labels.flatMap((label) => /^workflow[:/ ]+(.+)$/.exec(label)?.[1] ?? []);
  const implied = [...WORKFLOW_LABELS].flatMap(([label, workflow]) => (labels.includes(label) ? workflow : []));
  return {
    title: clip(title || `Issue ${number}`, 160),
    description: `${isLong ? "" : body}\n\nFrom ${url}`.trim(),
    brief: isLong ? clip(body, 200_000) : null,
    priority: PRIORITY_LABELS.find(([, pattern]) => labels.some((label) => pattern.test(label)))?.[0] ?? "normal",
    workflow: [...named, ...implied].find(hasWorkflow) ?? null,
  };
}

/** A task that came from an issue names it in its `dedupe_key`. */
export function issueKey({ number, id }: { number: number; id: string }): string {
  return `issue:${number}:${id}`;
}

export function issueOf({ dedupe_key }: Pick<Task, "dedupe_key">): { number: number; id: string } | undefined {
  const [, number, id] = /^issue:(\d+):(.+)$/.exec(dedupe_key ?? "") ?? [];
  return id ? { number: Number(number), id } : undefined;
}
