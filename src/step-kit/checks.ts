import type { ReceiptKey } from "../api/session.js";
import { type Command, type CommandResult, describeCommand } from "../system/command.js";
import { digest } from "../system/digest.js";
import type { Environment } from "../system/environment.js";
import { clip, plural, shortId } from "../system/text.js";
import type { Outcome, StepContext } from "./context.js";
import { quote } from "./prompt.js";
import { passingReceipt } from "./receipts.js";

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

export type CheckResult = CommandResult & { flaky: boolean };

/** Runs one check. Unless `once` is set, one that fails gets a second try, and is noted as flaky if that passes. */
export async function runCheck(
  context: StepContext,
  command: Command,
  { cwd, env, once = false }: { cwd: string; env: Environment; once?: boolean },
): Promise<CheckResult> {
  const first = await context.run(command, cwd, env);
  // A check that ran into its deadline would only take as long again.
  if (first.ok || once || first.end.kind === "timed_out") return { ...first, flaky: false };
  const second = await context.run(command, cwd, env);
  if (second.ok)
    context.record.event("note", `flaky: \`${describeCommand(command)}\` failed, and passed on a second run.`);
  return { ...second, flaky: second.ok };
}

/** Where a check runs on a tree that builds on the commit `base`. */
export function checkingAt(cwd: string, base: string) {
  return { cwd, env: { CREW_BASE_COMMIT: base } };
}

/** Runs the project's checks in `cwd`, which holds `checked`, until one is red, and records the receipt. */
export async function runChecks(context: StepContext, checked: CheckedTree, cwd: string): Promise<RedCheck | null> {
  const { project, record } = context;
  const key = checkKey(context, checked);
  const flaky: string[] = [];
  for (const command of project.checks) {
    const result = await runCheck(context, command, checkingAt(cwd, checked.base));
    if (!result.ok) {
      record.receipt({ ...key, outcome: "failed", summary: clip(result.summary, 2000) });
      return { command, summary: result.summary, output: result.output };
    }
    if (result.flaky) flaky.push(describeCommand(command));
  }
  const summary = `${plural(project.checks.length, "check")} passed${flaky.length > 0 ? `, ${flaky.length} flaky` : ""}.`;
  const detail = { commands: project.checks.map(describeCommand), flaky };
  record.receipt({ ...key, outcome: "passed", summary, detail });
  return null;
}

/** Whether running the checks would tell nothing new. A project without checks gets its work recorded as unverified. */
export function isChecked(context: StepContext, checked: CheckedTree): boolean {
  const key = checkKey(context, checked);
  const known =
    context.project.checks.length === 0
      ? { ...key, outcome: "unverified" as const, summary: "The project has no checks." }
      : passingReceipt(context, key);
  if (known) context.record.receipt(known);
  return known !== undefined;
}

function checkKey({ project }: StepContext, { tree, base, amongIgnoredFiles = false }: CheckedTree): ReceiptKey {
  const policy = digest([project.checks, project.setup, project.env, base, amongIgnoredFiles]);
  return { kind: "check", subject: tree, policy };
}

export function describeRed({ summary, output }: RedCheck): string {
  return output.trim() === "" ? `${summary}.` : `${summary}:\n\n${quote(output, 12_000)}`;
}

/** If the target fails the same check without the task's change, the fault is not the task's, and it waits. */
export async function waitIfTargetIsRed(context: StepContext, red: RedCheck, base: string): Promise<Outcome | null> {
  const run = await context.repository.withCheckout(context.task.id, base, (cwd) =>
    runCheck(context, red.command, checkingAt(cwd, base)),
  );
  if (run.kind !== "done" || run.value.ok) return null;
  return {
    kind: "waiting",
    reason: `The target branch is red at ${shortId(base)}, without this task: ${run.value.summary}.`,
    notes: describeRed(red),
    for: { kind: "red_target", commit: base },
  };
}
