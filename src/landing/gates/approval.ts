import picomatch from "picomatch";
import type { StepContext } from "../../step-kit/context.js";
import type { Outcome } from "../../step-kit/outcome.js";
import { digest } from "../../system/digest.js";
import { listSome, plural, shortId } from "../../system/text.js";

/**
 * Null if the candidate `tree` may land, changing `paths`. Otherwise the request to a person, or their refusal.
 * An approval names the branch's tree, so it outlasts a moving target and not a changed candidate.
 */
export function landingApproval(context: StepContext, tree: string, paths: readonly string[]): Outcome | null {
  const { project, task, history } = context;
  const guarded = paths.filter(protects(project.protected_paths));
  if (!project.approve_landing && guarded.length === 0) return null;

  const subject = digest(["landing", task.id, tree]);
  const asked = history.findLast(({ request, answer }) => request?.digest === subject && answer);
  if (asked?.answer?.decision === "approve") {
    const summary = `Approved by ${asked.answer.by}.`;
    context.record.receipt({ kind: "approval", subject: tree, policy: subject, outcome: "passed", summary });
    return null;
  }
  if (asked?.answer && asked === history.at(-1)) {
    const refusal = `${asked.answer.by} refused the landing`;
    return asked.answer.text
      ? { kind: "rejected", notes: `${refusal}: ${asked.answer.text}` }
      : { kind: "parked", reason: `${refusal}, and asked for no change.` };
  }
  const why = guarded.length > 0 ? ` It touches protected paths: ${listSome(guarded, 10)}.` : "";
  const message = `Land "${task.title}" (${plural(paths.length, "file")})?${why} See it with: crew diff ${shortId(task.id)}`;
  return { kind: "asking", request: { kind: "approval", message, digest: subject } };
}

/** The same under the project's rules as they are now, since checks take long and a person may have tightened them. */
export async function currentApproval(context: StepContext, tree: string, paths: readonly string[]) {
  const { projects } = await context.api.call("listprojects", {});
  const project = projects.find(({ id }) => id === context.project.id) ?? context.project;
  return landingApproval({ ...context, project }, tree, paths);
}

/** As in `.gitignore`: a pattern with no slash inside matches at any depth, and a folder covers all that is in it. */
function protects(patterns: readonly string[]): (path: string) => boolean {
  const globs = patterns.flatMap((pattern) => {
    const bare = pattern.replace(/\/$/, "");
    const glob = bare.includes("/") ? bare.replace(/^\.?\//, "") : `**/${bare}`;
    return [glob, `${glob}/**`];
  });
  const matches = picomatch(globs, { dot: true, nocase: true, nonegate: true });
  return (path) => matches(path);
}
