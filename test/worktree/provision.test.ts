import { readdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, it, vi } from "vitest";
import { secretsIn } from "../../src/worktree/copy-files.js";
import { commit, git, makeRepo, scratch, writeFiles } from "../support/scratch.js";
import { everCommitted, expectTidy, filesOf, open, read } from "./fixture.js";

afterEach(() => vi.unstubAllEnvs());

function repoWithSecret(files = {}) {
  const repo = makeRepo({ ".gitignore": ".env\nnode_modules/\n.venv/\n", ...files });
  writeFiles(repo, { ".env": "API_KEY=sk-live-0123456789\nNODE_ENV=development\n" });
  return repo;
}

describe("copied files", () => {
  it("are the ignored ones that .worktreeinclude lists, and their secrets are reported on every prepare", async () => {
    const repo = repoWithSecret({ ".worktreeinclude": "\uFEFF# local\r\n.env\r\n\r\n*.txt\r\n" });
    writeFiles(repo, { "api/.env": "TOKEN=api-token-value", "node_modules/x/.env": "", "not-ignored.txt": "" });
    const task = await open(repo).start();
    expect(git(task.path, "ls-files", "--others").split("\n")).toEqual([".env", "api/.env"]);
    const later = open(repo);
    await later.start(task.id);
    expect(later.host.secrets.sort()).toEqual(["api-token-value", "sk-live-0123456789"]);
  });

  it("are named from the project's folder by copy_files", async () => {
    const repo = repoWithSecret({ "web/a": "", "api/a": "" });
    writeFiles(repo, { "web/.env": "A=1", "api/.env": "A=2", "web/certs/dev.pem": "pem" });
    const task = await open(join(repo, "web"), { copy_files: [".env", "certs/", "../.env"] }).start();
    expect(git(task.path, "ls-files", "--others").split("\n")).toEqual([".env", "web/.env", "web/certs/dev.pem"]);
    expect(await task.tree()).toBe(git(repo, "rev-parse", "HEAD^{tree}"));
  });

  it("yield their secrets in the usual formats", () => {
    const folder = scratch();
    writeFiles(folder, {
      env: `APP_NAME=Storefront\nAUTHOR="Jonathan Storefront"\nHOST=shop.Storefront2024.example\nHOOK=https://example.invalid/T0a1B2c3D4\nexport A_KEY="quoted value one" # note\nDATABASE_URL=postgres://app:p4ssw0rd-db@db/x\nPASSWORD=swordfish\nURL=http://localhost:3000\n`,
      json: `{ "outer": { "client_secret": "json-secret-1", "mode": "production" } }`,
      yaml: "db:\n  password: yaml-secret-1\n",
      pem: "-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n-----END KEY-----\n",
      npmrc: "//registry.example.invalid/:_authToken=npm_abcdef123456\n",
    });
    const found = readdirSync(folder).flatMap((name) => secretsIn(join(folder, name)));
    const secrets = [
      "quoted value one",
      "p4ssw0rd-db",
      "swordfish",
      "https://example.invalid/T0a1B2c3D4",
      "json-secret-1",
      "yaml-secret-1",
      "npm_abcdef123456",
    ];
    expect(found).toEqual(expect.arrayContaining([...secrets, "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC"]));
    expect(found.filter((value) => /localhost|production|Storefront/.test(value))).toEqual([]);
  });
});

describe("set-up", () => {
  it("runs once in the project's folder, and again after a failure", async () => {
    const folder = scratch();
    const setup = `pwd >> ${folder}/runs; touch first-try; test -e ${folder}/fixed || { echo no network; exit 3; }`;
    const { repo, repository, start } = open(undefined, { setup });
    expect(await repository.prepare("t1")).toMatchObject({ kind: "failed", output: "no network\n" });
    writeFiles(join(repo, ".worktrees/t1"), { "README.md": "A person's fix" });
    writeFiles(folder, { fixed: "" });
    await start("t1");
    const task = await start("t1");
    expect(read(folder, "runs")).toBe(`${task.cwd}\n`.repeat(2));
    await task.accept("Fix");
    expect((await task.change()).paths).toEqual(["README.md"]);
  });

  it("leaves out what it made, and keeps what the task puts beside it", async () => {
    const { build } = open(undefined, { setup: "mkdir -p gen node_modules/a; touch gen/made.js node_modules/a/i.js" });
    const task = await build({ "gen/mine.js": "", "node_modules/b/i.js": "" });
    expect((await task.change()).paths).toEqual(["gen/mine.js"]);
  });

  it("leaves out its changes to a lockfile until the task changes that too", async () => {
    const repo = makeRepo({ "lock.json": "v1\n", "old.txt": "" });
    const { build } = open(repo, { setup: "echo noise >> lock.json; rm old.txt" });
    const task = await build({ "a.txt": "a" });
    git(task.path, "commit", "-qam", "Commit everything");
    await task.accept("Again");
    expect((await task.change()).paths).toEqual(["a.txt"]);
    commit(repo, { "b.txt": "b" });
    await task.mergeTarget();
    expect(read(task.path, "lock.json")).toBe("v1\nnoise\n");
    await build({ "lock.json": "v1\nnoise\nleft-pad\n" }, task.id);
    expect((await task.change()).paths).toEqual(["a.txt", "lock.json"]);
  });

  it("comes before husky's hooks are looked for, with a warning if they are still missing", async () => {
    const repo = makeRepo({
      ".gitignore": ".husky/_\n",
      ".husky/pre-commit": "#!/bin/sh\necho lint says no; exit 1\n",
    });
    git(repo, "config", "core.hooksPath", ".husky/_");
    const config = read(repo, ".git/config");
    const without = open(repo);
    await without.build({ "a.txt": "a" });
    expect(without.host.warnings).toEqual([expect.stringContaining("core.hooksPath")]);
    const { host, start } = open(repo, { setup: "mkdir .husky/_ && cp .husky/pre-commit .husky/_/" });
    const task = await start();
    writeFiles(task.path, { "a.txt": "a" });
    expect(await task.accept("Add")).toMatchObject({
      kind: "correctable",
      problem: expect.stringContaining("lint says no"),
    });
    expect(host.warnings).toEqual([]);
    expect(read(repo, ".git/config")).toBe(config);
  });

  it("includes the repository's post-checkout hook", async () => {
    const { repo, build } = open();
    writeFiles(repo, { ".git/hooks/post-checkout": "#!/bin/sh\necho $3 > from-hook\n" });
    const task = await build({ "a.txt": "a" });
    expect(read(task.path, "from-hook")).toBe("1\n");
    expect((await task.change()).paths).toEqual(["a.txt"]);
  });
});

describe("provisioned files", () => {
  const fields = { copy_files: [".env"], setup: "mkdir node_modules; touch node_modules/dep.js made.txt" };
  const provisioned = /^(\.env|node_modules|made\.txt)/;

  it("are in no commit that a merge lands, though the agent committed and then removed them", async () => {
    const { repo, start, land } = open(repoWithSecret(), { ...fields, delivery: "merge" });
    const task = await start();
    writeFiles(task.path, { "a.txt": "a" });
    git(task.path, "add", "-f", ".");
    git(task.path, "commit", "-qm", "Add all of it", "--author=Agent <agent@example.invalid>");
    git(task.path, "rm", "-q", "--cached", ".env");
    commit(task.path, { "b.txt": "b" }, "Take one back");
    expect(await task.accept("Done")).toMatchObject({
      kind: "committed",
      notes: [expect.stringContaining("made.txt")],
    });
    expect(await land(task)).toMatchObject({ kind: "landed", paths: ["a.txt", "b.txt"] });
    expect(everCommitted(repo, "--all").filter((path) => provisioned.test(path))).toEqual([]);
    expect(git(repo, "log", "-2", "--format=%an: %s", "main^2")).toBe(
      "Crew tests: Take one back\nAgent: Add all of it",
    );
    expect(read(task.path, ".env")).toContain("sk-live");
  });

  it("are in no snapshot or rescue, and outlast a restore", async () => {
    const { repo, repository, start } = open(repoWithSecret(), fields);
    const task = await start();
    const before = await task.head();
    git(task.path, "add", "-f", ".");
    git(task.path, "commit", "-qm", "Add all of it");
    expect(await task.snapshot()).toEqual({ shop: before.tree });
    writeFiles(task.path, { "a.txt": "a", ".gitignore": "" });
    expect((await repository.inspect(task.id)).paths).toEqual([".gitignore", "a.txt"]);
    const rescue = await task.restore(before.commit, "Read-only");
    expect(filesOf(repo, rescue)).toEqual([".gitignore", "a.txt"]);
    expect(everCommitted(repo, "--all").filter((path) => provisioned.test(path))).toEqual([]);
    expect(readdirSync(task.path).sort()).toEqual([".env", ".git", ".gitignore", "made.txt", "node_modules"]);
  });

  it("stay out when a hook adds them, or when the branch is landed without being accepted", async () => {
    const { repo, build, land } = open(repoWithSecret(), fields);
    writeFiles(repo, { ".git/hooks/pre-commit": "#!/bin/sh\ngit add -f .\n" });
    const task = await build({ "a.txt": "a" });
    expect((await task.change()).paths).toEqual(["a.txt"]);
    commit(task.path, { "b.txt": "b" });
    expect(await land(task)).toMatchObject({ kind: "landed", paths: ["a.txt", "b.txt"] });
  });

  it("include an agent's symlinks to the user's dependencies, but no other symlink", async () => {
    const { repo, repository, start, land } = open(repoWithSecret());
    writeFiles(repo, { "node_modules/dep.js": "real", ".venv/python": "real" });
    const task = await start();
    symlinkSync("../../node_modules", join(task.path, "node_modules"));
    symlinkSync(join(repo, ".venv"), join(task.path, ".venv"));
    symlinkSync(".gitignore", join(task.path, ".dockerignore"));
    git(task.path, "add", "node_modules");
    git(task.path, "commit", "-qm", "Link");
    await task.accept("Link");
    expect(await land(task)).toMatchObject({ kind: "landed", paths: [".dockerignore"] });
    expect(await repository.cleanup(task.id)).toEqual({ kind: "removed", rescue: null });
    expect(read(repo, "node_modules/dep.js") + read(repo, ".venv/python")).toBe("realreal");
  });
});

describe("a throwaway checkout", () => {
  it("is provisioned like a worktree, and torn down and removed even if the work throws", async () => {
    const log = join(scratch(), "log");
    const { repo, repository } = open(repoWithSecret(), {
      copy_files: [".env"],
      setup: "mkdir -p cache/locked; touch cache/locked/f; chmod 500 cache/locked",
      teardown: `echo down >> ${log}`,
    });
    const first = git(repo, "rev-parse", "HEAD");
    commit(repo, { "later.txt": "" });
    const seen = await repository.withCheckout("t1", first, async (cwd) => {
      await repository.withCheckout("t1", "main", async () => {});
      return readdirSync(cwd).sort();
    });
    expect(seen).toEqual({ kind: "done", value: [".env", ".git", ".gitignore", "cache"] });
    await expect(repository.withCheckout("t1", first, () => Promise.reject(new Error("Red")))).rejects.toThrow("Red");
    expect(read(log)).toBe("down\n".repeat(3));
    expectTidy(repo);
  });

  it("is removed after a failed set-up, and after a cancellation", async () => {
    const { repo, repository } = open(undefined, { setup: "exit 1" });
    expect(await repository.withCheckout("t1", "main", async () => 1)).toMatchObject({ kind: "failed" });
    const stop = new AbortController();
    await open(repo, {}, { signal: stop.signal }).repository.withCheckout("t1", "main", async () => stop.abort());
    expectTidy(repo);
  });
});

it("starts from the target's tip once a commit there has mended set-up, and rescues what was edited meanwhile", async () => {
  const { repo, repository, start } = open(makeRepo({ lock: "stale" }), { setup: "grep -q sound lock" });
  expect(await repository.prepare("t1")).toMatchObject({ kind: "failed" });
  writeFiles(join(repo, ".worktrees", "t1"), { "notes.txt": "mine" });
  expect(await repository.prepare("t1")).toMatchObject({ kind: "failed" });
  expect(await repository.rescued()).toEqual([]);

  const mended = commit(repo, { lock: "sound" });
  expect(await (await start("t1")).head()).toMatchObject({ commit: mended, base: mended });
  expect((await repository.rescued()).map(({ ref }) => git(repo, "show", `${ref}:notes.txt`))).toEqual(["mine"]);
});

describe("submodules", () => {
  function withSubmodule() {
    const library = makeRepo({ "lib.txt": "v1" }, { name: "library" });
    const repo = makeRepo();
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "vendor/lib");
    git(repo, "commit", "-qm", "Add the library");
    return { library, ...open(repo) };
  }

  it("are checked out without writing the config, and follow the target", async () => {
    const { library, repo, repository, build, land } = withSubmodule();
    git(repo, "config", "--remove-section", "submodule.vendor/lib");
    const config = read(repo, ".git/config");
    const task = await build({ "a.txt": "a" });
    expect(read(task.path, "vendor/lib/lib.txt")).toBe("v1");
    commit(library, { "lib.txt": "v2" });
    git(join(repo, "vendor/lib"), "pull", "-q");
    git(repo, "commit", "-qam", "Bump the library");
    await task.mergeTarget();
    expect(read(task.path, "vendor/lib/lib.txt")).toBe("v2");
    await task.accept("Nothing more");
    expect(await land(task)).toMatchObject({ kind: "landed", paths: ["a.txt"] });
    expect(await repository.cleanup(task.id)).toEqual({ kind: "removed", rescue: null });
    expect(read(repo, ".git/config")).toBe(config);
    expectTidy(repo);
  });

  it("hold back landing and removal while an edit or a commit exists only in the worktree", async () => {
    const { repository, start, land } = withSubmodule();
    const task = await start();
    const inside = join(task.path, "vendor/lib");
    writeFiles(inside, { "lib.txt": "patched" });
    expect(await task.accept("Patch")).toMatchObject({
      kind: "correctable",
      problem: expect.stringContaining("uncommitted"),
    });
    expect(await repository.cleanup(task.id)).toMatchObject({ kind: "kept" });
    git(inside, "commit", "-qam", "Patch");
    git(task.path, "commit", "-qam", "Use the patch");
    const onlyHere = expect.stringContaining("exists only in");
    expect(await task.accept("Patch")).toMatchObject({ kind: "correctable", problem: onlyHere });
    expect(await land(task)).toEqual({ kind: "refused", reason: onlyHere });
    expect(await repository.cleanup(task.id)).toEqual({ kind: "kept", reason: onlyHere });
    git(inside, "push", "-q", "origin", "HEAD:refs/heads/patch");
    expect(await land(task)).toMatchObject({ kind: "landed", paths: ["vendor/lib"] });
    expect(await repository.cleanup(task.id)).toEqual({ kind: "removed", rescue: null });
  });

  it("stay when their files can no longer be seen", async () => {
    const { repository, start } = withSubmodule();
    const task = await start();
    rmSync(join(task.path, "vendor/lib/.git"));
    writeFiles(task.path, { "vendor/lib/lib.txt": "patched" });
    expect(await repository.cleanup(task.id)).toEqual({
      kind: "kept",
      reason: expect.stringContaining("lost its .git"),
    });
  });

  it("keep such a commit through a restore", async () => {
    const { repository, start } = withSubmodule();
    const task = await start();
    const before = await task.head();
    const patch = commit(join(task.path, "vendor/lib"), { "lib.txt": "patched" });
    await task.restore(before.commit, "Read-only");
    expect(await task.tree()).toBe(before.tree);
    expect((await repository.cleanup(task.id)).reason).toContain(patch.slice(0, 8));
  });
});
