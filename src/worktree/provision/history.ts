import { commitTree, differences, parseRaw } from "../../git/objects.js";
import type { OwnedWorktree } from "../owned.js";
import { meetingPoint, undo, withScratchIndex } from "../snapshot.js";
import { Provisioned } from "./provisioned.js";

/** `head` itself, or a copy of its history from which every provisioned file that someone committed is gone. */
export async function historyWithoutProvisioned(owned: OwnedWorktree, head: string, sign = false): Promise<string> {
  const { git } = owned.repo;
  const { tip, base } = owned.entry;
  if (head === tip) return head;
  const provisioned = new Provisioned(owned);
  const range = ["--ignore-missing", head, "--not", tip, base, (await owned.repo.target()).ref];
  const listing = await git.text(["rev-list", "--reverse", "--topo-order", "--parents", ...range]);
  const commits = listing
    .split("\n")
    .filter(Boolean)
    .map((line) => line.split(" "));
  if (commits.length === 0) return head;
  const input = commits.map(([commit]) => `${commit}\n`).join("");
  const touched = await git.fields(["diff-tree", "--stdin", "-r", "-m", "-z", "--root", "--no-commit-id"], { input });
  if (!parseRaw(touched).some((difference) => provisioned.has(difference))) return head;

  const copies = new Map<string, string>();
  for (const [commit = "", ...oldParents] of commits) {
    const from = (await meetingPoint(owned, commit)) ?? base;
    const unwanted = (await differences(git, from, commit)).filter((difference) => provisioned.has(difference));
    const parents = oldParents.map((parent) => copies.get(parent) ?? parent);
    if (unwanted.length === 0 && !oldParents.some((parent) => copies.has(parent))) continue;
    const tree = await withScratchIndex(owned, async (scratch) => {
      await scratch.text(["read-tree", commit]);
      return undo(scratch, unwanted);
    });
    const about = await git.text(["rev-list", "-1", "--no-commit-header", "--format=%an%n%ae%n%aI%n%B", commit]);
    const [name = "", email = "", date = "", ...message] = about.split("\n");
    const env = { GIT_AUTHOR_NAME: name, GIT_AUTHOR_EMAIL: email, GIT_AUTHOR_DATE: date };
    copies.set(commit, await commitTree(git, { tree, parents, message: message.join("\n"), sign, env }));
  }
  return copies.get(head) ?? head;
}
