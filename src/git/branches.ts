import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { digest } from "../system/digest.js";
import { CrewError } from "../system/errors.js";
import { lstat, stampOf } from "../system/files.js";
import type { Git } from "./git.js";

type Config = ReadonlyMap<string, string>;

export interface Branches {
  /** Full names, of local and remote-tracking branches. */
  refs: Set<string>;
  current: string | null;
  /** The branch that each remote calls its default. */
  remoteHeads: Map<string, string>;
}

export interface Upstream {
  remote: string;
  branch: string;
  url: string;
}

export async function listBranches(git: Git, patterns = ["refs/heads", "refs/remotes"]): Promise<Branches> {
  const branches: Branches = { refs: new Set(), current: null, remoteHeads: new Map() };
  const args = ["for-each-ref", "--format=%(refname)%09%(symref)%09%(HEAD)", ...patterns];
  const state = git.memory.refsDir && namesState(git.memory.refsDir);
  const listing = await (state ? git.recall(args, state) : git.text(args));
  for (const line of listing.split("\n").filter(Boolean)) {
    const [ref = "", symref, mark] = line.split("\t");
    const remote = /^refs\/remotes\/(.+)\/HEAD$/.exec(ref)?.[1];
    if (remote && symref) branches.remoteHeads.set(remote, symref.slice(`refs/remotes/${remote}/`.length));
    else branches.refs.add(ref);
    if (mark === "*") branches.current = ref.slice("refs/heads/".length);
  }
  return branches;
}

/** Under any prefix, a task's branch ends in the task's id. A suffix follows on one that delivers a second landing. */
export function isTaskBranch(name: string): boolean {
  return /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}(-[0-9a-f]{6})?$/i.test(name);
}

/** Differs whenever a branch other than a task's comes or goes. Null if git changed them while they were read. */
function namesState(commonDir: string): string | null {
  const [heads, remotes] = [join(commonDir, "refs", "heads"), join(commonDir, "refs", "remotes")];
  try {
    const names = readdirSync(heads, { recursive: true, encoding: "utf8" });
    const local = names.filter((name) => !isTaskBranch(name) && lstat(join(heads, name))?.isFile());
    const folders = existsSync(remotes) ? readdirSync(remotes).map((name) => join(remotes, name)) : [];
    return digest([local, stampOf(join(commonDir, "packed-refs"), ...folders)]);
  } catch {
    return null;
  }
}

/** Prefers the remote's default branch. The one that is checked out comes last, since that changes from day to day. */
export function chooseDefaultBranch(
  { top, bare, config }: { top: string; bare: boolean; config: Config },
  { refs, current, remoteHeads }: Branches,
): string {
  const declared = remoteHeads.get(mainRemote(config) ?? "");
  if (declared) return declared;
  const local = [...refs].flatMap(
    (ref) => (!isTaskBranch(ref) && /^refs\/heads\/(?!task\/)(.+)$/.exec(ref)?.[1]) || [],
  );
  const usual = [bare ? current : null, config.get("init.defaultbranch"), "main", "master", "trunk", current];
  const chosen = usual.find((name) => name && local.includes(name)) ?? (local.length === 1 ? local[0] : undefined);
  if (chosen) return chosen;
  throw new CrewError(
    local.length === 0
      ? `${top} has no branch with a commit yet. Make a first commit, then try again.`
      : `Cannot tell which branch of ${top} is its default. Set the project's target_branch.`,
  );
}

/** A branch that so far exists only on the main remote has its upstream there, as `git switch` would assume. */
export function upstreamOf(config: Config, branch: string, { refs }: Branches): Upstream | null {
  const remote = config.get(`branch.${branch}.remote`);
  const merge = config.get(`branch.${branch}.merge`);
  const url = config.get(`remote.${remote}.url`);
  if (remote && url && merge) return { remote, branch: merge.replace(/^refs\/heads\//, ""), url };
  const namesake = namesakeOnRemote(config, branch);
  const onlyThere = !refs.has(`refs/heads/${branch}`) && refs.has(`refs/remotes/${namesake?.remote}/${branch}`);
  return onlyThere ? namesake : null;
}

export function namesakeOnRemote(config: Config, branch: string): Upstream | null {
  const remote = mainRemote(config);
  const url = config.get(`remote.${remote}.url`);
  return remote && url ? { remote, branch, url } : null;
}

function mainRemote(config: Config): string | undefined {
  const remotes = [...config.keys()].flatMap((key) => /^remote\.(.+)\.url$/.exec(key)?.[1] ?? []);
  return remotes.length === 1 ? remotes[0] : remotes.find((name) => name === "origin");
}
