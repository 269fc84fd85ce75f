import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { runCoreWorkflow } from "../../src/standalone/run.js";
import { criterion, design, review, summary } from "../steps/spec/replies.js";
import { makeRepo, writeFiles } from "../support/scratch.js";

export const CHANGE = "openspec/changes/keyboard-navigation";
export const MAIN_SPEC = "openspec/specs/navigation/spec.md";

export const met = (more) => criterion("navigation", 0, more);
export const sh = (line, repositoryId = "app") => ({ repositoryId, command: "/bin/sh", args: ["-c", line] });

export function contextFor(repo, more) {
  return {
    schemaVersion: 1,
    runId: "feature-navigation-01",
    backlogRoot: repo,
    artifactRoot: repo,
    artifactRepositoryId: "app",
    repositories: [{ id: "app", name: "App", path: repo }],
    ownership: { git: "host", backlog: "host", worktrees: "host" },
    specs: [
      {
        id: "navigation",
        title: "Keyboard navigation",
        description: "Let people move through the page without a mouse.",
        repositoryIds: ["app"],
        acceptanceCriteria: ["Tab stops at each control in turn."],
      },
    ],
    ...more,
  };
}

export function configFor(provider, more) {
  const agents = { architect: { provider }, developer: { provider }, reviewer: { provider } };
  return { schemaVersion: 1, enabled: true, providers: [], agents, verification: [sh("test -f nav.txt")], ...more };
}

/**
 * A run in this process, on a real repository. A role is a reply, a list of replies (the last repeats), or a function
 * of the call's number and its request.
 */
export function makeRun({ files, repo = makeRepo(files), config, context, ...roles } = {}) {
  const requests = [];
  const run = {
    repo,
    context: contextFor(repo, context),
    config: configFor("model", config),
    has: (path) => existsSync(join(repo, path)),
    read: (path) => readFileSync(join(repo, path), "utf8"),
    write: (more) => writeFiles(repo, more),
    build() {
      run.write({
        "nav.txt": "tab\n",
        [`${CHANGE}/tasks.md`]: run.read(`${CHANGE}/tasks.md`).replaceAll("[ ]", "[x]"),
      });
      return summary();
    },
    calls: (role) => requests.filter((request) => request.role === role),
    start: (options) =>
      runCoreWorkflow({
        context: run.context,
        config: run.config,
        change: "keyboard-navigation",
        registry,
        ...options,
      }),
    resume: (options) => runCoreWorkflow({ context: run.context, resume: true, registry, ...options }),
  };
  const script = { architect: design(), developer: () => run.build(), reviewer: review([met()]), ...roles };
  async function execute(request) {
    requests.push(request);
    const count = run.calls(request.role).length;
    const replies = [script[request.role]].flat();
    const next = replies[Math.min(count, replies.length) - 1];
    const reply = typeof next === "function" ? await next(count, request) : next;
    const report = typeof reply === "string" ? reply : JSON.stringify(reply);
    return {
      end: reply.end ?? { kind: "finished", report },
      usage: { inputTokens: 100, outputTokens: 10, costUsd: null },
      conversation: { id: `${request.role}-conversation` },
    };
  }
  const registry = { model: { execute } };
  return run;
}

/** Such as `["architect succeeded", "verify rejected"]`, without the steps that only sent the run back. */
export function trail({ history }) {
  return history.flatMap(({ stepId, status }) => (status === "skipped" ? [] : `${stepId} ${status}`));
}
