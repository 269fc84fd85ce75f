import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { makeCrew } from "../support/crew.js";
import { git } from "../support/scratch.js";

it("hands only the cache from task to task, out of the user's sight, until a sweep frees it", async () => {
  const crew = await makeCrew({
    files: { ".gitignore": "deps\nscratch\n" },
    project: { simultaneity: 1, cache_dirs: ["deps"], setup: "mkdir -p deps scratch" },
    agent: {
      Write: '[ $N = 2 ] || find deps scratch -type f > "$TITLE.md"; touch "deps/$TITLE" "scratch/$TITLE"; pass',
    },
  });
  for (const title of ["one", "two"]) await crew.add(title, { workflow: "docs" });
  await crew.drain();
  expect(git(crew.repo, "show", "main:two.md")).toBe("deps/one");
  expect(git(crew.repo, "worktree", "list").split("\n")).toHaveLength(1);
  expect(readdirSync(join(crew.repo, ".worktrees")).sort()).toEqual([".git", ".registry"]);

  const pool = join(crew.repo, ".git/crew/pool");
  expect(readdirSync(pool)).toHaveLength(1);
  expect(await crew.run("worktree", "sweep")).toMatchObject({ code: 0 });
  await expect.poll(() => readdirSync(pool, { recursive: true })).toEqual(["bin"]);
});
