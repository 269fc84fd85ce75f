// What a person should know of how the repository is set up. None of it stops a task from starting.
import { existsSync, readlinkSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { resolveCommit } from "../../git/objects.js";
import { describeCommand } from "../../system/command.js";
import { isInside, isWritable, lstat, readIfThere } from "../../system/files.js";
import { plural } from "../../system/text.js";
import type { Problem } from "../contract.js";
import { userHooksFolder } from "../hooks.js";
import { knownRoots } from "../owned.js";
import { namesIn } from "../pool/bin.js";
import { leadsBack } from "../redirect.js";
import type { Repo } from "../repo.js";
import { cleanCheckoutRoot, foundInParents } from "../root.js";

const warning = (cause: string, fix: string): Problem => ({ kind: "warning", cause, fix, stops: "never" });

export async function setUpWarnings(repo: Repo): Promise<Problem[]> {
  return [...(await unpushedCommits(repo)), ...nestedRoot(repo), ...brokenHooks(repo), ...sharedPython(repo)];
}

/** Local commits on the target branch that its upstream, as last fetched, lacks. */
export async function unpushedCommits({ git, target, project, commonDir }: Repo): Promise<Problem[]> {
  const { branch, upstream, ref } = await target();
  if (!upstream) return [];
  const [local, remote] = [await resolveCommit(git, `refs/heads/${branch}`), await resolveCommit(git, ref)];
  if (!local || !remote || local.commit === remote.commit) return [];
  // A branch that is as it was cloned, such as a host's, holds nothing of the user's, even if the upstream was rewritten.
  if (/\tclone: .*\n$/.test(readIfThere(join(commonDir, "logs", "refs", "heads", branch)) ?? "")) return [];
  const count = Number(await git.recall(["rev-list", "--count", `${remote.commit}..${local.commit}`]));
  if (count === 0) return [];
  const cause = `${branch} has ${plural(count, "unpushed commit")}. Tasks start from ${upstream.remote}/${upstream.branch}, without that work.`;
  return [warning(cause, `Push it, or land locally: crew project set ${project.id} push false`)];
}

function nestedRoot(repo: Repo): Problem[] {
  const beside = cleanCheckoutRoot(repo);
  if (beside === repo.root) return [];
  const cause = `From a worktree in ${repo.root}, an agent's tools would find your own ${foundInParents(repo)} in a parent folder.`;
  const folder = isWritable(beside) ? JSON.stringify(beside) : "FOLDER";
  return [
    warning(cause, `Name a folder outside the repository: crew project set ${repo.project.id} worktree_root ${folder}`),
  ];
}

const LARGEST_HOOK_BYTES = 100_000;

/** A hook installer that ran in a worktree could leave the repository's hooks pointing into that worktree. */
function brokenHooks(repo: Repo): Problem[] {
  const folder = userHooksFolder(repo, repo.top);
  const named = repo.config.get("core.hookspath");
  const roots = [...new Set([repo.root, ...knownRoots(repo)])];
  const install = `Run the command that installs your hooks in ${repo.top}`;
  // /dev/null is the usual way to turn hooks off, and it exists.
  if (named && !repo.bare && (!existsSync(folder) || roots.some((root) => isInside(root, folder)))) {
    const effect = existsSync(folder)
      ? "which is in a task's worktree, and will go with it"
      : "which does not exist, so git runs no hooks in your checkout";
    return [warning(`core.hooksPath is ${named}, ${effect}.`, `${install}, or: git config --unset core.hooksPath`)];
  }
  return namesIn(`${folder}/`).flatMap((name) => {
    const file = join(folder, name);
    const stats = lstat(file);
    if (!stats || name.includes(".") || stats.size > LARGEST_HOOK_BYTES) return [];
    const text = stats.isSymbolicLink() ? resolve(dirname(file), readlinkSync(file)) : (readIfThere(file) ?? "");
    const worktrees = roots.flatMap((root) =>
      text
        .replaceAll("\\ ", " ")
        .split(`${root}/`)
        .slice(1)
        .flatMap((rest) => /^[\w.-]+/.exec(rest)?.map((name) => join(root, name)) ?? []),
    );
    const gone = worktrees.find((path) => !existsSync(path));
    return gone ? warning(`${file} names a program in ${gone}, a worktree that is gone.`, `${install}.`) : [];
  });
}

const OWN_ENVIRONMENT = /\b(venv|virtualenv|uv +(sync|run)|poetry|pdm|pipenv|hatch|tox|nox)\b/;
/** A pip or a Python that is found on the PATH or by an absolute path, and so is the same for every checkout. */
const SHARED_INSTALL =
  /(^|[;&|(]) *(\w+=\S* +)*((?:[/~]|\$HOME)\S*\/)?((pip[\d.]*|python[\d.]* +-m +pip)( +-\S+)* +install|python[\d.]* +setup\.py +(develop|install)|uv +pip +install.* --system)\b/m;
const ELSEWHERE = /(^|[\s"'])[\w.][^\s"']*\/bin\/activate\b| (-t|--target|--prefix)[ =]|PATH=\S*venv/;

function sharedPython(repo: Repo): Problem[] {
  const { setup, checks, id } = repo.project;
  const commands = [...setup, ...checks].map(describeCommand);
  const shared = commands.find((command) => SHARED_INSTALL.test(command) && !ELSEWHERE.test(command));
  if (shared) {
    const cause = `\`${shared}\` installs into a Python environment that you and all tasks share. It can leave yours importing from a worktree.`;
    const own = `crew project set ${id} setup 'python3 -m venv .venv && .venv/bin/pip install -e .'`;
    return [warning(cause, `Give each checkout an environment of its own, and run the checks in that: ${own}`)];
  }
  if (commands.some((command) => OWN_ENVIRONMENT.test(command))) return [];
  const path = join(repo.root, "task");
  const [, cause, fix] = /^(.*\.) ([A-Z].*)$/s.exec(leadsBack({ repo, path, cwd: path }) ?? "") ?? [];
  return cause && fix ? [warning(cause, fix)] : [];
}
