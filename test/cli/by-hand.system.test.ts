import { execSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { identify } from "../../src/system/process-table.js";
import { makeCrew } from "../support/crew.js";
import { git, makeRepo, writeFiles } from "../support/scratch.js";

it("takeover stops the agent, and after retry the person's edits are reviewed and land", async () => {
  const Review = "if [ $N = 1 ]; then hold review; fi; cat mine.txt; pass";
  const crew = await makeCrew({ agent: { Review } });
  const id = await crew.add("Share the work");
  await crew.tick([]);
  const agent = await crew.held("review");
  expect((await crew.run("worktree", "cleanup", id)).stderr).toContain("A worker has task");

  const { stdout, code } = await crew.run("takeover", id);
  expect([code, identify(agent), await crew.status(id)]).toEqual([0, undefined, "parked"]);
  writeFiles(stdout.trim(), { "mine.txt": "By hand.\n" });
  await crew.run("retry", id);
  await crew.tick();
  expect(await crew.status(id)).toBe("done");
  expect((await crew.sessions(id, "Review")).at(-1).notes).toContain("By hand.");
  expect(git(crew.repo, "ls-tree", "--name-only", "main").split("\n").sort()).toEqual(
    [`${id}.txt`, "README.md", "mine.txt"].sort(),
  );
});

it("edits made while a landing waits for approval go back to Review and need a new approval", async () => {
  const crew = await makeCrew({ project: { approve_landing: true } });
  const id = await crew.add("Ask first");
  await crew.tick();
  const { digest } = (await crew.task(id)).pending;
  writeFiles((await crew.run("takeover", id)).stdout.trim(), { "late.txt": "Late.\n" });
  await crew.run("retry", id);
  await crew.tick();
  expect(crew.calls(id, "Review")).toBe(2);
  expect((await crew.run("approve", id, "--digest", digest)).code).toBe(1);
  await crew.run("approve", id);
  await crew.tick();
  expect(git(crew.repo, "show", "main:late.txt")).toBe("Late.");
});

it("revert undoes a landed task once, and refuses one that landed nothing", async () => {
  const crew = await makeCrew();
  const before = git(crew.repo, "rev-parse", "main^{tree}");
  const id = await crew.add("Regret it");
  expect((await crew.run("revert", id)).stderr).toContain("has landed nothing");
  await crew.tick();
  expect(git(crew.repo, "rev-parse", "main^{tree}")).not.toBe(before);

  const { task } = JSON.parse((await crew.run("revert", id, "--json")).stdout);
  expect(task).toMatchObject({ workflow: "revert", reverts: id, priority: "high" });
  await crew.tick();
  expect([await crew.status(task.id), git(crew.repo, "rev-parse", "main^{tree}")]).toEqual(["done", before]);
  expect(await crew.run("revert", id)).toMatchObject({ code: 1, stderr: expect.stringContaining("already reverted") });

  const back = JSON.parse((await crew.run("revert", task.id, "--json")).stdout).task;
  await crew.tick();
  expect((await crew.run("revert", id)).stderr).toContain(`To undo it again: crew revert ${back.id.slice(0, 8)}`);
});

it("starts a built task again in the project that it is moved to, and rescues its first work", async () => {
  const crew = await makeCrew({ project: { approve_landing: true } });
  const blog = makeRepo();
  await crew.api.call("createproject", { id: "blog", repo_path: blog });
  const id = await crew.add("Misfiled", { workflow: "docs" });
  await crew.tick();
  expect(await crew.status(id)).toBe("needs_input");
  expect((await crew.run("edit", id, "--project", "blog")).code).toBe(0);
  await crew.drain();
  expect([await crew.status(id), git(blog, "show", `main:${id}.md`)]).toEqual(["done", "Misfiled 2"]);
  const rescue = git(crew.repo, "for-each-ref", "--format=%(refname)", "refs/crew/rescue");
  expect(git(crew.repo, "show", `${rescue}:${id}.md`)).toBe("Misfiled 1");
});

it("lands a worktree by hand only when the checks pass and the landing is approved", async () => {
  const crew = await makeCrew({ project: { checks: ["test ! -e bad"], protected_paths: ["good"] } });
  const id = await crew.add("Myself");
  expect((await crew.run("worktree", "integrate", id)).stderr).toContain("nothing to land");
  const path = (await crew.run("worktree", "prepare", id)).stdout.trim();
  writeFiles(path, { bad: "" });
  expect(await crew.run("worktree", "integrate", id)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("fails a check"),
  });
  git(path, "mv", "bad", "good");
  expect((await crew.run("worktree", "integrate", id)).code).toBe(2);
  await crew.run("approve", id);
  expect(await crew.run("worktree", "integrate", id)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Landed"),
  });
  expect(git(crew.repo, "ls-tree", "--name-only", "main")).toBe("README.md\ngood");
});

it("sweeps a cancelled task's worktree, and prints a command that gets its work back", async () => {
  const crew = await makeCrew();
  const id = await crew.add("Dropped");
  const path = (await crew.run("worktree", "prepare", id)).stdout.trim();
  writeFiles(path, { "draft.txt": "Precious.\n" });
  await crew.run("cancel", id);
  expect((await crew.run("worktree", "sweep")).stdout).toContain("Its work is in refs/crew/rescue/");
  expect(existsSync(join(path, "draft.txt"))).toBe(false);
  const [, command, branch] = /get it back +(git .* branch (\S+) \w+)/.exec(
    (await crew.run("worktree", "rescued")).stdout,
  );
  execSync(command);
  expect(git(crew.repo, "show", `${branch}:draft.txt`)).toBe("Precious.");
});
