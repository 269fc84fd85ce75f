import { accessSync, constants, existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { projectSchema } from "../../api/project.js";
import type { GitHost } from "../../git/git.js";
import { openRepository } from "../../landing/repository.js";
import { CrewError, describeIssues } from "../../system/errors.js";
import { ProcessScope } from "../../system/process-scope.js";
import type { Target } from "../../worktree/contract.js";
import { committedFiles, discover } from "../../worktree/discover.js";
import { detectStacks, type Stack } from "./commands.js";

const GIT_TIMEOUT_MS = 60_000;

export interface Detected {
  /** The project's folder, with symlinks resolved, and the top of its repository. */
  path: string;
  top: string;
  target: Target;
  /** Where the target is pushed to. */
  remoteUrl: string | null;
  /** Tracked files with changes that would keep a task from starting. */
  uncommitted: string[];
  stacks: Stack[];
  /** A folder beside the repository, where worktrees inside it would confuse its tools. */
  worktreeRoot: string | null;
}

/** Looks at a repository, and changes nothing in it. */
export async function detectProject(
  given: string,
  choices: { target_branch?: string | null; push?: boolean | null } = {},
): Promise<Detected> {
  const scratch = mkdtempSync(join(tmpdir(), "crew-detect-"));
  const host: GitHost = {
    scope: new ProcessScope(scratch),
    timeoutMs: GIT_TIMEOUT_MS,
    env: {},
    run: () => Promise.reject(new Error("Detection runs none of the project's commands.")),
    warn() {},
    addSecrets() {},
  };
  try {
    const layout = await discover(given, host);
    const { path, top } = layout;
    const project = projectSchema.safeParse({ ...choices, id: slugFor(path, []), repo_path: path });
    if (!project.success) throw new CrewError(`${describeIssues(project.error)}.`);
    const repository = openRepository(project.data, host);
    const target = await repository.target();
    const files = await committedFiles(layout, target.commit);
    const usesNode =
      files.has("package.json") || [path, top].some((folder) => existsSync(join(folder, "package.json")));
    return {
      path,
      top,
      target,
      remoteUrl: (target.remote && layout.config.get(`remote.${target.remote}.url`)) ?? null,
      uncommitted: (await repository.dirtyCheckout())?.paths ?? [],
      stacks: await detectStacks(files),
      worktreeRoot: usesNode && isWritable(dirname(top)) ? `${top}.worktrees` : null,
    };
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

/** A project id from a folder's name, which none of `taken` has. */
export function slugFor(path: string, taken: readonly string[]): string {
  const plain = basename(path, ".git").normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  const stem = (plain.match(/[a-z0-9]+/g) ?? ["project"]).join("-").slice(0, 70);
  let slug = stem;
  for (let count = 2; taken.includes(slug); count++) slug = `${stem}-${count}`;
  return slug;
}

function isWritable(folder: string): boolean {
  try {
    accessSync(folder, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}
