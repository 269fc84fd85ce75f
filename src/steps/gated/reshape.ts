import picomatch from "picomatch";
import type { Plan } from "../../api/plan.js";
import type { StepContext } from "../../step-kit/context.js";
import type { Outcome } from "../../step-kit/outcome.js";
import { clipMiddle, listSome } from "../../system/text.js";
import { keepFacts } from "../../task/history.js";
import { stepOfKind } from "../../workflow/definition.js";

/** Voids the plan and its approval, and returns the task to Planning. Work that was done stays in the worktree. */
export function reshape(context: StepContext, plan: Plan, why: string): Outcome {
  const reason = clipMiddle(why, 80_000);
  keepFacts(context, { reshape: { plan: plan.digest, reason } });
  context.record.event("design.invalidated", reason);
  return { kind: "completed", notes: reason, next: stepOfKind(context.workflow, "planning").name };
}

/** Reshapes if the work changes a path that the plan does not allow, whatever the agent says of it. */
export function requireScope(context: StepContext, plan: Plan, paths: readonly string[]): Outcome | undefined {
  const patterns = plan.contract.scope.map((pattern) => pattern.replace(/^\.\//, "").replace(/\/+$/, ""));
  // A name such as app/[id]/page.tsx is itself, and not only a glob.
  const named = (path: string) => patterns.some((pattern) => path === pattern || path.startsWith(`${pattern}/`));
  const globs = patterns.flatMap((pattern) => (pattern === "" || pattern === "." ? "**" : [pattern, `${pattern}/**`]));
  const matches = picomatch(globs, { dot: true, nonegate: true });
  const outside = paths.filter((path) => !named(path) && !matches(path));
  if (outside.length === 0) return undefined;
  const remedy = "Widen the scope if the task needs them, or add a task that undoes them.";
  return reshape(
    context,
    plan,
    `The work changes paths outside the approved scope: ${listSome(outside, 50)}. ${remedy}`,
  );
}
