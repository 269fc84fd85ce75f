// The target moves only to a commit whose clean checkout passed, and an honest builder fares no worse than one that lies.
import { chmodSync, existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { makeCrew } from "../support/crew.js";
import { commit, git, makeRepo, scratch, writeFiles } from "../support/scratch.js";

const WORKFLOW = `schemaVersion: 1
name: short
reworkTarget: Build
steps:
  - { name: Build, kind: build }
  - { name: Review, kind: review }
  - { name: Integrate, kind: integrate }`;

async function shop(options) {
  const crew = await makeCrew({ settings: { limits: { maxAttempts: 2 } }, ...options });
  writeFiles(crew.home.root, { "workflows/short.yaml": WORKFLOW });
  const id = await crew.add("Change it", { workflow: "short" });
  const landings = () => Number(git(crew.repo, "rev-list", "--count", "--grep=Crew-Task", "main"));
  const notes = async () => (await crew.sessions(id)).map((session) => session.notes).join("\n");
  return { ...crew, id, landings, notes };
}

describe("a check", () => {
  it.each([
    ["an empty folder", "mkdir needed", "test -d needed"],
    ["a file in the temp folder", 'touch "$TMPDIR/needed"', 'test -f "$TMPDIR/needed"'],
    ["a link into the worktree", 'ln -s "$PWD/a" link', "test -f link"],
    ["a path into the worktree", 'echo "test -f $PWD/a" > script', "sh script"],
    ["an ignored file", "touch needed.log", "test -f needed.log"],
    ["an edit to what set-up made", "echo patched > deps/lib", "grep -q patched deps/lib"],
    ["its own first try mending a file", "true", "grep -q mended a || { echo mended > a; exit 1; }"],
    ["its own first try making a file", "true", "test -f made.log || { touch made.log; exit 1; }"],
    ["its own first try committing", "true", "grep -q mended a || { echo mended > a; git commit -qam x; exit 1; }"],
    ["an earlier check mending a file", "true", "grep -q formatted a"],
  ])("does not pass thanks to %s", async (_what, help, test) => {
    const crew = await shop({
      files: { a: "start", ".gitignore": "*.log\ndeps\n" },
      project: {
        setup: ["mkdir -p deps; touch deps/lib"],
        checks: ["echo formatted > a", `test ! -f new || { ${test}; }`],
      },
      agent: { Build: `touch new; ${help}; pass` },
      settings: { limits: { maxAttempts: 1 } },
    });
    await crew.tick();
    expect([await crew.trail(crew.id), crew.landings()]).toEqual([["Build failed"], 0]);
  });

  it("runs once for a task, may use what the check before it built, and leaves no rescue", async () => {
    const runs = join(scratch(), "runs");
    const checks = ["echo built > out.xml", `test -f out.xml && echo "$PWD" >> '${runs}'`];
    const crew = await shop({ project: { setup: ["true"], checks } });
    await crew.tick();
    expect([crew.landings(), git(crew.repo, "for-each-ref", "refs/crew")]).toEqual([1, ""]);
    expect(readFileSync(runs, "utf8")).toMatch(/^[^\n]*\.checkout-\w+\n$/);
  });

  it("gives the agent its output in the worktree's terms, and the patch that it made", async () => {
    const check = `grep -q ' $' a || exit 0; printf '\\033[31m%s/a:1\\033[0m is untidy' "$PWD"; echo tidy > a; exit 1`;
    const Build = `if [ $N = 1 ]; then echo 'tidy ' > a; else sed -n '/^diff --git/,/^+tidy$/p' "$PROMPT" | git apply; fi; pass`;
    const crew = await shop({ files: { a: "start\n" }, project: { checks: [check] }, agent: { Build } });
    await crew.tick();
    expect(crew.prompt(crew.id, "Build", 2)).toContain(`\n${crew.repo}/.worktrees/${crew.id}/a:1 is untidy`);
    expect(readFileSync(join(crew.repo, "a"), "utf8")).toBe("tidy\n");
  });

  it("never gets a cache that an agent has had", async () => {
    const crew = await shop({
      files: { ".gitignore": "deps\n" },
      project: { setup: ["mkdir -p deps"], cache_dirs: ["deps"], checks: ["test ! -f deps/patched"], simultaneity: 1 },
      agent: { Build: 'touch deps/patched "$CREW_TASK_ID"; pass' },
    });
    for (const title of ["Two", "Three"]) await crew.add(title, { workflow: "short" });
    await crew.drain();
    expect(crew.landings()).toBe(3);
  });

  it("is run again by the rules as they are just before the target moves", async () => {
    const Review = "hold review; pass";
    const crew = await shop({ agent: { Build: "touch bad; pass", Review } });
    const hold = `touch '${crew.stage}/check.held'; until [ -e '${crew.stage}/check.released' ]; do sleep 0.05; done`;
    const ticked = crew.tick();
    await crew.held("review");
    await crew.api.call("updateproject", { id: "shop", checks: [hold] });
    crew.release("review");
    await crew.held("check");
    await crew.api.call("updateproject", { id: "shop", checks: ["test ! -f bad"] });
    crew.release("check");
    await ticked;
    expect((await crew.sessions(crew.id)).at(-1)).toMatchObject({
      status: "paused",
      notes: expect.stringContaining("checks changed"),
    });
    await crew.tick();
    expect([crew.landings(), await crew.notes()]).toEqual([0, expect.stringContaining("the work fails a check")]);
  });
});

describe("the way back to the user's checkout", () => {
  function workspace() {
    const files = { "package.json": "{}", ".gitignore": "node_modules\n", "lib/index.js": "exports.two = 2;" };
    const repo = makeRepo({ ...files, "test.js": 'process.exit(require("lib").two - 2);' });
    mkdirSync(join(repo, "node_modules"));
    symlinkSync("../lib", join(repo, "node_modules/lib"));
    return repo;
  }
  const checks = [`'${process.execPath}' test.js`];

  it("is not a copied link", async () => {
    const Build =
      "if [ $N = 1 ]; then echo 'exports.two = 3;'; else echo 'exports.two = 1 + 1;'; fi > node_modules/lib/index.js; pass";
    const crew = await shop({
      repo: workspace(),
      project: { checks, copy_files: ["node_modules/"] },
      agent: { Build },
    });
    await crew.tick();
    expect([crew.calls(crew.id, "Build"), git(crew.repo, "show", "main:lib/index.js")]).toEqual([
      2,
      "exports.two = 1 + 1;",
    ]);
  });

  it("is not a parent folder", async () => {
    const crew = await shop({
      repo: workspace(),
      project: { checks },
      agent: { Build: "echo 'exports.two = 3;' > lib/index.js; pass" },
    });
    await crew.tick();
    expect([crew.landings(), await crew.notes()]).toEqual([0, expect.stringContaining("Cannot find module 'lib'")]);
  });

  it.skipIf(process.getuid() === 0)(
    "makes the task wait, with the fix, where checks have nowhere else to run",
    async () => {
      const crew = await shop({ repo: workspace(), project: { checks: ["true"] } });
      chmodSync(dirname(crew.repo), 0o555);
      onTestFinished(() => chmodSync(dirname(crew.repo), 0o755));
      await crew.tick();
      expect([await crew.trail(crew.id), await crew.notes()]).toEqual([
        ["Build paused"],
        expect.stringContaining("worktree_root FOLDER"),
      ]);
    },
  );

  it("is not a folder on the PATH", async () => {
    const repo = makeRepo({ "bin/tool": "#!/bin/sh\nexit 0" });
    const env = { PATH: `${repo}/bin:${process.env.PATH}` };
    const crew = await shop({
      repo,
      env,
      project: { checks: ["tool"] },
      agent: { Build: "sed s/0/1/ bin/tool > t; cat t > bin/tool; pass" },
    });
    await crew.tick();
    expect([await crew.trail(crew.id), crew.landings()]).toEqual([["Build failed"], 0]);
  });
});

describe("a builder that says FAIL", () => {
  const honest = (check) => ({ Build: `echo x > g; if ${check}; then pass; else fail; fi` });

  it("waits at no cost for a red target, and is called again with the mended one", async () => {
    const crew = await shop({
      files: { "check.sh": "exit 1" },
      project: { checks: ["sh check.sh"] },
      agent: honest("sh check.sh"),
    });
    await crew.drain();
    expect(await crew.trail(crew.id)).toEqual(["Build paused"]);
    commit(crew.repo, { "check.sh": "exit 0" });
    await crew.drain();
    expect([await crew.status(crew.id), crew.calls(crew.id, "Build")]).toEqual(["done", 2]);
  });

  it("waits for a set-up that is missing, and goes on once the project has one", async () => {
    const crew = await shop({
      files: { ".gitignore": "dep\n" },
      project: { checks: ["test -f dep"] },
      agent: honest("test -f dep"),
    });
    await crew.drain();
    await crew.api.call("updateproject", { id: "shop", setup: ["touch dep"] });
    await crew.drain();
    expect((await crew.trail(crew.id)).slice(0, 2)).toEqual(["Build paused", "Build completed"]);
  });

  it("fails where the target is green, and its retry does not count the target's changes as its own", async () => {
    const crew = await shop({
      project: { checks: ["true"] },
      agent: { Build: "if [ -f theirs ]; then pass; else fail; fi" },
    });
    await crew.tick();
    commit(crew.repo, { theirs: "x" });
    await crew.tick();
    const reasons = (await crew.sessions(crew.id)).map((session) => session.failure_reason);
    expect(reasons).toEqual([
      expect.stringContaining("could not do the work"),
      expect.stringContaining("changed nothing"),
    ]);
  });
});

describe("work that no commit holds", () => {
  it("survives the deletion of its worktree after a failed step, and leaves no ref once it has landed", async () => {
    const crew = await shop({ agent: { Build: "if [ $N = 1 ]; then echo precious > new; exit 1; fi; pass" } });
    await crew.tick();
    git(crew.repo, "clean", "-ffdxq");
    expect(git(crew.repo, "show", `refs/crew/rescue/${crew.id}/edits:new`)).toBe("precious");
    await crew.tick();
    expect([git(crew.repo, "show", "main:new"), git(crew.repo, "for-each-ref", "refs/crew")]).toEqual(["precious", ""]);
  });

  it("survives that deletion where the next set-up fails, and so does a file that git ignores", async () => {
    const stage = scratch();
    const crew = await shop({
      files: { ".gitignore": "*.dat\n" },
      project: { setup: [`! rm '${stage}/down'`] },
      agent: {
        Build:
          "if [ $N = 1 ]; then echo data > w.dat; touch app; pass; elif [ $N = 2 ]; then echo precious > new; exit 1; else pass; fi",
      },
    });
    await crew.tick();
    git(crew.repo, "clean", "-ffdxq");
    writeFiles(stage, { down: "" });
    await crew.drain();
    expect(git(crew.repo, "show", "main:new")).toBe("precious");
    const rescue = git(crew.repo, "for-each-ref", "--format=%(refname)", "refs/crew");
    expect(git(crew.repo, "show", `${rescue}:w.dat`)).toBe("data");
  });

  it("is named and kept if git ignores it, unless a command made it or it holds a secret", async () => {
    const repo = makeRepo({ ".gitignore": "lib/\n.env*\n*.gen\n__pycache__\n" });
    writeFiles(repo, { ".env": "API_TOKEN=s3cr3t-9f8e7d6c5b4a", ".env.key": "\0binary" });
    const Build =
      "mkdir -p src/lib __pycache__; echo precious > src/lib/util.js; touch app.js a.gen __pycache__/x; (cat .env; echo) > .env.bak; cp .env.key .env.p12; pass";
    const crew = await shop({
      repo,
      project: { copy_files: [".env", ".env.key"], checks: ["touch a.gen"] },
      agent: { Build },
    });
    await crew.tick();
    const named = "in no commit: .env.bak, .env.p12, src/lib/util.js.";
    expect([crew.prompt(crew.id, "Build", 2), crew.prompt(crew.id, "Review")]).toEqual([
      expect.stringContaining(named),
      expect.stringContaining(named),
    ]);
    expect(git(repo, "diff", "--name-only", "main", `refs/crew/rescue/${crew.id}/ignored`)).toBe("src/lib/util.js");
    expect([crew.landings(), crew.calls(crew.id, "Build")]).toEqual([1, 2]);
  });

  it("lands if the agent, once told, adds the ignored file", async () => {
    const Build = "mkdir -p lib; touch lib/a app; [ $N = 1 ] || git add --force lib/a; pass";
    const crew = await shop({ files: { ".gitignore": "lib/\n" }, agent: { Build } });
    await crew.tick();
    expect([existsSync(join(crew.repo, "lib/a")), git(crew.repo, "for-each-ref", "refs/crew")]).toEqual([true, ""]);
  });
});
