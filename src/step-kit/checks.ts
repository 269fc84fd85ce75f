import { type Command, type CommandResult, describeCommand } from "../system/command.js";
import { digest } from "../system/digest.js";
import { clip, plural, shortId } from "../system/text.js";
import type { StepContext } from "./context.js";
import type { Outcome } from "./outcome.js";
import { quote } from "./prompt.js";
import { passingReceipt, type ReceiptKey } from "./receipts.js";

/** A tree, and the target's commit that it builds on. */
export interface CheckedTree {
  tree: string;
  base: string;
  /** It is checked among ignored files that a new checkout would lack, so a pass does not count for landing. */
  amongIgnoredFiles?: boolean;
}

export interface RedCheck extends Pick<CommandResult, "summary" | "output"> {
  command: Command;
}

function checkKey({ project }: StepContext, { tree, base, amongIgnoredFiles = false }: CheckedTree): ReceiptKey {
  return {
    kind: "check",
    subject: tree,
    policy: digest([project.checks, project.setup, project.env, base, amongIgnoredFiles]),
  };
}

/** Whether running the checks would tell nothing new. A project without checks gets its work recorded as unverified. */
export function isChecked(context: StepContext, subject: CheckedTree): boolean {
  const key = checkKey(context, subject);
  const known =
    context.project.checks.length === 0
      ? { ...key, outcome: "unverified" as const, summary: "The project has no checks." }
      : passingReceipt(context, key);
  if (known) context.record.receipt(known);
  return known !== undefined;
}

/** Runs the project's checks in `cwd`, which holds `subject`, until one is red, and records the receipt. */
export async function runChecks(context: StepContext, subject: CheckedTree, cwd: string): Promise<RedCheck | null> {
  const { project, record } = context;
  const key = checkKey(context, subject);
  const flaky: string[] = [];
  for (const command of project.checks) {
    const result = await runTwice(context, command, cwd, subject.base);
    if (!result.ok) {
      record.receipt({ ...key, outcome: "failed", summary: clip(result.summary, 2000) });
      return { command, summary: result.summary, output: result.output };
    }
    if (!result.flaky) continue;
    flaky.push(describeCommand(command));
    record.event("note", `flaky: \`${describeCommand(command)}\` failed, and passed on a second run.`);
  }
  const summary = `${plural(project.checks.length, "check")} passed${flaky.length > 0 ? `, ${flaky.length} flaky` : ""}.`;
  record.receipt({
    ...key,
    outcome: "passed",
    summary,
    detail: { commands: project.checks.map(describeCommand), flaky },
  });
  return null;
}

export function describeRed({ summary, output }: RedCheck): string {
  return output.trim() === "" ? `${summary}.` : `${summary}:\n\n${quote(output, 12_000)}`;
}

/** If the target fails the same check without the task's change, the fault is not the task's, and it waits. */
export async function waitIfTargetIsRed(context: StepContext, red: RedCheck, base: string): Promise<Outcome | null> {
  const run = await context.repository.withCheckout(context.task.id, base, (cwd) =>
    runTwice(context, red.command, cwd, base),
  );
  if (run.kind !== "done" || run.value.ok) return null;
  return {
    kind: "waiting",
    reason: `The target branch is red at ${shortId(base)}, without this task: ${run.value.summary}.`,
    notes: describeRed(red),
    for: { kind: "red_target", commit: base },
  };
}

export async function runTwice(context: StepContext, command: Command, cwd: string, base: string) {
  const run = () => context.run(command, cwd, { CREW_BASE_COMMIT: base });
  const first = await run();
  // A check that ran into its deadline would only take as long again.
  if (first.ok || first.end.kind === "timed_out") return { ...first, flaky: false };
  const second = await run();
  return { ...second, flaky: second.ok };
}
