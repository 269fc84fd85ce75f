// A command that names the user's checkout by its path gets past isolation. The user may also be at work there, so Crew
// cannot tell who made a change. It undoes none, keeps what would be lost, and says so.
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { isTaskBranch } from "../git/branches.js";
import { readRefs } from "../git/refs.js";
import { digest } from "../system/digest.js";
import { lstat, writeFileAtomic } from "../system/files.js";
import { shortId } from "../system/text.js";
import { hasSharedHooksPath, userHooksFolder } from "./hooks.js";
import type { Repo } from "./repo.js";

const KEPT_REFS = "refs/crew/kept";
const KEPT_MS = 30 * 86_400_000;
const LARGEST_HOOK_BYTES = 1_000_000;
const UNKNOWN = "while the task ran. Crew cannot tell whether you or the task did that, and has undone nothing.";

type Listing = Awaited<ReturnType<typeof readRefs>>;

/** Looks at the repository's config, hooks, stash and branches. The result looks again, and reports what was lost. */
export function watchSharedState(given: Repo, before: Listing): () => Promise<void> {
  const repo = given.uncancellable();
  const files = readSharedFiles(repo);
  return async () => {
    reportChangedFiles(repo, files);
    await reportLostRefs(repo, before);
  };
}

function readSharedFiles(repo: Repo): Map<string, Buffer> {
  const folder = hasSharedHooksPath(repo) ? userHooksFolder(repo, repo.top) : join(repo.commonDir, "hooks");
  const hooks = lstat(`${folder}/`) ? readdirSync(folder).filter((name) => !name.endsWith(".sample")) : [];
  const files = new Map<string, Buffer>();
  const configs = [
    join(repo.commonDir, "config"),
    repo.git.env.GIT_CONFIG_GLOBAL ?? join(repo.git.env.HOME ?? "/", ".gitconfig"),
  ];
  for (const path of [...configs, ...hooks.map((name) => join(folder, name))]) {
    try {
      if ((lstat(path)?.size ?? 0) <= LARGEST_HOOK_BYTES) files.set(path, readFileSync(path));
    } catch {
      // It is a folder, or a link that leads nowhere.
    }
  }
  return files;
}

function reportChangedFiles(repo: Repo, before: ReadonlyMap<string, Buffer>): void {
  const now = readSharedFiles(repo);
  // Git and editors keep notes on each branch in the config, which changes with every branch that the user makes.
  const content = (bytes?: Buffer) => bytes?.toString("latin1").replace(/^\[branch ".*\n(?:(?!\[).*\n)*/gm, "");
  for (const path of new Set([...before.keys(), ...now.keys()])) {
    const old = before.get(path);
    if (content(old) === content(now.get(path))) continue;
    if (!old) {
      repo.host.warn(`${path} was added ${UNKNOWN}`);
      continue;
    }
    const kept = join(repo.crewDir, "kept");
    const copy = join(kept, `${basename(path)}-${digest(old.toString("base64")).slice(0, 8)}`);
    writeFileAtomic(copy, old);
    repo.host.warn(`${path} was changed ${UNKNOWN} A copy from before is in ${copy}.`);
    for (const file of readdirSync(kept).map((name) => join(kept, name))) {
      if (Date.now() - (lstat(file)?.mtimeMs ?? 0) > KEPT_MS) rmSync(file, { force: true });
    }
  }
}

/** A branch that was only moved is left out, since its own reflog still has what it was. */
async function reportLostRefs(repo: Repo, before: Listing): Promise<void> {
  const { git, host } = repo;
  const now = await readRefs(git, repo.commonDir);
  const names = new Set(now.refs.map(({ name }) => name));
  const isUsers = (name: string) => name.startsWith("refs/heads/") && !isTaskBranch(name);
  const lost = [
    ...before.stash.filter((id) => !now.stash.includes(id)).map((id) => ({ id, what: "An entry of the stash" })),
    ...before.refs
      .filter(({ name }) => isUsers(name) && !names.has(name))
      .map(({ name, id }) => ({ id, what: `The branch ${name.slice("refs/heads/".length)}` })),
  ];
  for (const { id, what } of lost) {
    if (!(await git.text(["rev-list", "-1", "--ignore-missing", id, "--not", "--branches", "--remotes", "--tags"])))
      continue;
    const ref = `${KEPT_REFS}/${new Date().toISOString().slice(0, 10)}/${shortId(id)}`;
    await git.text(["update-ref", ref, id]);
    host.warn(`${what} was removed ${UNKNOWN} It is kept for 30 days in ${ref}.`);
  }
  for (const { name } of now.refs.filter((ref) => ref.name.startsWith(`${KEPT_REFS}/`))) {
    if (Date.now() - Date.parse(name.split("/")[3] ?? "") > KEPT_MS) await git.run(["update-ref", "-d", name]);
  }
}
