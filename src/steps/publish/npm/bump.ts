import { landDirectly } from "../../../landing/pipeline.js";
import type { StepContext } from "../../../step-kit/context.js";
import type { Outcome } from "../../../step-kit/outcome.js";
import { crashPoint } from "../../../system/crash-point.js";
import { digest } from "../../../system/digest.js";
import { listSome } from "../../../system/text.js";
import type { Arrival } from "../../../task/history.js";
import type { TaskWorktree } from "../../../worktree/contract.js";
import { writeVersion } from "./manifest.js";

/** Commits the version, and nothing else, and takes that to the target as any work goes there. */
export async function landVersion(
  context: StepContext,
  worktree: TaskWorktree,
  name: string,
  version: string,
): Promise<Arrival | Outcome> {
  const release = `${name}@${version}`;
  const written = writeVersion(worktree.cwd, worktree.path, version);
  if (written.kind !== "written") return written;
  crashPoint("publish:version-written");
  const message = `${(await isConventional(context)) ? "chore: release" : "Release"} ${release}`;
  const accepted = await worktree.accept(message);
  if (accepted.kind !== "committed") return { kind: "parked", reason: `Cannot commit ${release}: ${accepted.problem}` };
  const { patch, paths } = await worktree.change();
  if (linesChanged(patch) > 2 * written.count) {
    const reason =
      `The commit for ${release} would change more than the version in ${listSome(paths)}: set-up or a commit hook ` +
      "rewrites files. Commit what it writes, or use `npm ci` for set-up.";
    return { kind: "parked", reason };
  }

  // An approval names the version, since the worktree is made afresh for each attempt.
  const result = await landDirectly(context, { worktree, message, subject: digest(release) });
  switch (result.kind) {
    case "conflict":
      return {
        kind: "failed",
        reason: `${listSome(result.paths)} changed on the target while ${release} was landing.`,
      };
    case "fault": {
      const reason = `${release} was not published: with that version written, ${result.summary}.`;
      return { kind: "parked", reason, notes: result.details };
    }
    case "asking":
      return {
        ...result,
        request: { ...result.request, message: `Release ${release}? It changes ${listSome(paths)}.` },
      };
    case "rejected":
      // No rework can mend a version.
      return { kind: "parked", reason: result.notes };
    default:
      return result;
  }
}

async function isConventional({ repository }: StepContext): Promise<boolean> {
  const subjects = await repository.recentSubjects(20);
  return subjects.filter((subject) => /^[a-z]+(\(.+\))?!?: /.test(subject)).length * 2 >= subjects.length;
}

function linesChanged(patch: string): number {
  return patch.match(/^(?!\+\+\+ |--- )[+-]/gm)?.length ?? 0;
}
