import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { makeCrew } from "../support/crew.js";
import { addRemote, git, makeRepo, scratch, writeFiles } from "../support/scratch.js";
import { commitsOf, makeRig } from "./crash-rig.js";

const FILES = { "shared.txt": "start\n", "notes.txt": "notes\n", ".gitignore": ".env\nbuilt\n" };

/**
 * Each call of Build adds a line, so a lost edit shows. During each task's first Review a colleague commits at `desk`
 * and runs `share`: into the same line as the task for the first `conflicts` tasks, and beside it after that.
 */
async function surviveLandings(scenario, { repo, target = repo, conflicts, desk, update = ":", share = ":" }) {
  const rig = makeRig(scenario);
  writeFiles(repo, { ".env": "KEY=not-for-the-target\n" });
  const crew = await makeCrew({
    ...rig.options,
    repo,
    project: {
      ...{ target_branch: "main", allow_dirty: true, copy_files: [".env"] },
      ...{ setup: "echo ready > built", teardown: "rm -f built", checks: ["test -f built && test -f .env"] },
    },
    agent: {
      Build: 'echo "$N" >> "$TITLE.txt"; echo "$TITLE $N" > shared.txt; pass',
      Review: `if [ "$N" = 1 ]; then (
        cd '${desk}' && ${update}
        echo "$TITLE" >> colleague.txt && git add colleague.txt
        if [ "\${TITLE#task-}" -le ${conflicts} ]; then echo colleague > shared.txt && git add shared.txt; fi
        git commit -qm "A colleague's work" && ${share}
      ) >&2; fi; pass`,
    },
  });
  await rig.run(crew, {
    add: (title) => crew.add(title),
    async verify({ id, n }) {
      const upTo = (count) => Array.from({ length: count }, (_, index) => index + 1);
      const calls = crew.calls(id, "Build");
      expect(commitsOf(target, id)).toBe(1);
      expect(git(target, "show", `main:task-${n}.txt`)).toBe(upTo(calls).join("\n"));
      expect(git(target, "show", "main:shared.txt")).toBe(`task-${n} ${calls}`);
      expect(git(target, "show", "main:colleague.txt").split("\n")).toEqual(upTo(n).map((each) => `task-${each}`));
      expect(git(target, "ls-tree", "--name-only", "main", ".env", "built")).toBe("");
      expect(git(target, "fsck", "--strict", "--no-dangling")).toBe("");
      expect(git(repo, "status", "--porcelain")).toBe("M notes.txt");
      expect(readFileSync(join(repo, "notes.txt"), "utf8")).toBe("half a thought");
    },
  });
}

function repoInUse() {
  const repo = makeRepo(FILES);
  writeFiles(repo, { "notes.txt": "half a thought" });
  return repo;
}

function cloneOf(source) {
  const desk = scratch("desk");
  git(desk, "clone", "-qb", "main", source, ".");
  return { desk, update: "git pull -q --ff-only", share: "git push -q" };
}

it("lands once in the user's checkout, wherever the worker is killed", { timeout: 600_000 }, async () => {
  const repo = repoInUse();
  await surviveLandings("checkedOut", { repo, conflicts: 2, desk: repo });
});

it("lands once on a branch that is not checked out, wherever the worker is killed", { timeout: 600_000 }, async () => {
  const repo = repoInUse();
  git(repo, "switch", "-qc", "elsewhere");
  await surviveLandings("notCheckedOut", { repo, conflicts: 0, ...cloneOf(repo) });
});

it("pushes once, wherever the worker is killed", { timeout: 600_000 }, async () => {
  const repo = repoInUse();
  const target = addRemote(repo);
  await surviveLandings("pushed", { repo, target, conflicts: 1, ...cloneOf(target) });
});
