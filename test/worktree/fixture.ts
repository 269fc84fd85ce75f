import { randomUUID } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { projectSchema } from "../../src/api/project.js";
import { openRepository } from "../../src/landing/repository.js";
import { runCommand } from "../../src/system/command.js";
import { childEnvironment } from "../../src/system/environment.js";
import { ProcessScope } from "../../src/system/process-scope.js";
import { git, makeRepo, scratch, writeFiles } from "../support/scratch.js";

export function makeHost(overrides = {}) {
  const scope = new ProcessScope(scratch("scope"));
  const warnings = [];
  const secrets = [];
  return {
    scope,
    timeoutMs: 120_000,
    env: {},
    warnings,
    secrets,
    run: (command, cwd, _purpose, env) =>
      runCommand(command, { cwd, scope, env: { ...childEnvironment(), ...env }, timeoutMs: 120_000 }),
    warn: (message) => warnings.push(message),
    addSecrets: (values) => secrets.push(...values),
    ...overrides,
  };
}

/** A project on `repo`, with short ways to take a task through it. */
export function open(repo = makeRepo(), fields = {}, hostFields = {}) {
  const host = makeHost(hostFields);
  const repository = openRepository(projectSchema.parse({ id: "shop", repo_path: repo, ...fields }), host);
  const start = async (id = randomUUID()) => {
    const prepared = await repository.prepare(id);
    expect(prepared).toMatchObject({ kind: "ready" });
    return { id, ...prepared.worktree };
  };
  const build = async (files, id?) => {
    const task = await start(id);
    writeFiles(task.cwd, files);
    expect(await task.accept("Do the work")).toMatchObject({ kind: "committed" });
    return task;
  };
  const land = (task, request = {}) =>
    repository.lander.land({
      taskId: task.id,
      worktree: task,
      message: "Land the work",
      verify: async () => null,
      recordIntent: async () => {},
      keepsTurn: async () => true,
      ...request,
    });
  return { repo, host, repository, start, build, land };
}

export const read = (...parts) => readFileSync(join(...parts), "utf8");
export const filesOf = (repo, revision) =>
  git(repo, "ls-tree", "-rz", "--name-only", revision).split("\0").filter(Boolean);
export const everCommitted = (repo, ...revisions) =>
  git(repo, "log", "-m", "--format=", "--name-only", ...revisions).split("\n");

/** All that is in a git dir but the pool, whose bin another process may be emptying. */
export function outsidePool(gitDir, folder = "") {
  return readdirSync(join(gitDir, folder), { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    return entry.isDirectory() && path !== "crew/pool" ? [path, ...outsidePool(gitDir, path)] : [path];
  });
}

/** No worktree, branch, entry or lock is left, and the repository is sound. */
export function expectTidy(repo, root = join(repo, ".worktrees")) {
  const gitDir = git(repo, "rev-parse", "--absolute-git-dir");
  const inside = (folder) => (existsSync(folder) ? readdirSync(folder) : []);
  expect(inside(root).filter((name) => name !== ".git" && name !== ".registry")).toEqual([]);
  expect(inside(join(root, ".registry"))).toEqual([]);
  expect(inside(join(gitDir, "worktrees"))).toEqual([]);
  expect(git(repo, "for-each-ref", "refs/heads/task")).toBe("");
  expect(outsidePool(gitDir).filter((name) => /\.lock$|\.trash-/.test(name))).toEqual([]);
  git(repo, "fsck", "--strict");
}
