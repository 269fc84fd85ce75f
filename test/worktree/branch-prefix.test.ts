import { spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { projectFields } from "../../src/api/project.js";
import { addRemote, git, makeRepo, scratch } from "../support/scratch.js";
import { open } from "./fixture.js";

const branches = (repo) => git(repo, "for-each-ref", "--format=%(refname:short)", "refs/heads").split("\n");

it("takes just the prefixes that git does", () => {
  const prefixes = "a/ a- a/b/ é/ a. a./ a.lock a@ @/ -a /a a// .a/ a/. a..b a.lock/ a@{ a~ a^ a: a? a* a[ a\\".split(
    " ",
  );
  const byGit = (prefix) =>
    spawnSync("git", ["check-ref-format", "--branch", `${prefix}1f`], { cwd: "/" }).status === 0;
  const all = [...prefixes, "a b", "a\n", "a\x7f"];
  expect(all.filter((one) => projectFields.branch_prefix.safeParse(one).success)).toEqual(all.filter(byGit));
});

it("keeps a begun task's branch when the prefix changes, also once its entry is lost", async () => {
  const before = open(makeRepo(undefined, { branch: "develop" }), { branch_prefix: "crew/" });
  const task = await before.build({ a: "1" });
  const { repo, repository, start } = open(before.repo, { branch_prefix: "feature/" });
  rmSync(join(repo, ".worktrees", ".registry", task.id));
  git(repo, "checkout", "-q", "--detach");
  const next = await start();
  expect([(await start(task.id)).branch, next.branch]).toEqual([`crew/${task.id}`, `feature/${next.id}`]);
  expect(await repository.target()).toMatchObject({ branch: "develop" });

  const [stray, backup] = [`crew/${randomUUID()}`, `backup/${task.id}`];
  for (const name of [stray, backup, "feature/login"]) git(repo, "branch", name);
  const report = await repository.sweep((_id, work) => work().then(() => null));
  await repository.cleanup(task.id);
  expect([report.removed.length, report.foreign]).toEqual([2, [stray]]);
  expect(branches(repo)).toEqual([backup, stray, "develop", "feature/login"]);
});

it("gives another host the branch that the task began on", async () => {
  const first = open(makeRepo(), { branch_prefix: "crew/" });
  const clone = join(scratch(), "clone");
  git(first.repo, "clone", "-q", addRemote(first.repo), clone);
  const task = await first.build({ a: "1" });
  const work = await first.repository.shared.pack(task.id);
  await first.repository.shared.send(task.id, work, new Set());
  await open(clone, { branch_prefix: "other/" }).repository.shared.receive(task.id, work, new Set());
  expect(branches(clone)).toEqual([`crew/${task.id}`, "main"]);
});
