import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { clipMiddle, readText, shortId } from "../system/text.js";
import type { LandingMessage } from "../worktree/contract.js";
import { findHook } from "../worktree/hooks.js";
import { runWithHooks } from "../worktree/isolation.js";
import { baseOf } from "../worktree/merge.js";
import type { OwnedWorktree } from "../worktree/owned.js";

/**
 * The message of the commit that lands the task, as the repository's hooks leave it. If they refuse it, it gets the
 * trailers of the branch's own commits, which have passed those hooks, and at last also the subject of one.
 */
export async function landingMessage(owned: OwnedWorktree, proposed: string): Promise<LandingMessage> {
  const first = await throughHooks(owned, withTrailer(proposed, owned.taskId));
  if (first.kind === "accepted") return first;

  const range = `${await baseOf(owned, owned.entry.tip)}..${owned.entry.tip}`;
  const log = (format: string) =>
    owned.git.text(["rev-list", "--no-merges", "--no-commit-header", `--format=${format}`, range]);
  const lines = [...new Set((await log("%(trailers:only,unfold)")).split("\n").filter(Boolean))];
  // Each person who signed is named. Of any other trailer, such as Change-Id, a commit has only one.
  const keyOf = (line: string) => line.split(":")[0]?.toLowerCase() ?? "";
  const trailers = lines.filter((line, at) => /-by$/.test(keyOf(line)) || lines.map(keyOf).indexOf(keyOf(line)) === at);
  const [subject = ""] = (await log("%s")).split("\n");
  for (const text of new Set([proposed, subject].filter(Boolean))) {
    const again = await throughHooks(owned, withTrailer(`${text.trim()}\n\n${trailers.join("\n")}`, owned.taskId));
    if (again.kind === "accepted") return again;
  }
  const fix = `Have the builder write another: crew retry ${shortId(owned.taskId)} -m "what the message needs"`;
  return {
    kind: "refused",
    reason: `A hook refused the message of the commit that would land. ${fix}\n${first.reason}`,
  };
}

async function throughHooks(owned: OwnedWorktree, message: string): Promise<LandingMessage> {
  const hooks = [["prepare-commit-msg", "message"], ["commit-msg"]].filter(([name = ""]) => findHook(owned, name));
  if (hooks.length === 0) return { kind: "accepted", message };
  const file = join(owned.gitDir, "COMMIT_EDITMSG");
  writeFileSync(file, `${message}\n`);
  try {
    for (const [name = "", ...args] of hooks) {
      const result = await runWithHooks(owned, [name], ["hook", "run", name, "--", file, ...args]);
      if (result.code === null) throw owned.git.failure([`hook run ${name}`], result);
      const said = clipMiddle(`${result.stdout}${result.stderr}`.trim(), 4000);
      if (result.code !== 0) return { kind: "refused", reason: said || `The ${name} hook gave no reason.` };
    }
    return { kind: "accepted", message: withTrailer(readText(file), owned.taskId) };
  } finally {
    rmSync(file, { force: true });
  }
}

/** Git reads trailers only from the last paragraph, so this one joins any that are there. */
function withTrailer(message: string, taskId: string): string {
  const text =
    message
      .replace(/\r\n?/g, "\n")
      .replace(/\nCrew-Task:.*/gi, "")
      .trim() || `Land task ${taskId}`;
  const endsInTrailers = /\n\n([\w-]+: .*\n)+$/.test(`${text}\n`);
  return `${text}${endsInTrailers ? "\n" : "\n\n"}Crew-Task: ${taskId}`;
}
