import { join, resolve } from "node:path";
import { type Detected, detectDelivery, detectProject, slugFor } from "../../admin/detect-project.js";
import { type Project, projectSchema } from "../../api/project.js";
import { findProject, realPath } from "../../app/queries.js";
import { type Command, describeCommand } from "../../system/command.js";
import { CrewError, describeIssues } from "../../system/errors.js";
import { listSome } from "../../system/text.js";
import type { CommandContext } from "../context.js";
import { confirm, interruption, isInteractive } from "../input.js";
import { type JsonFlag, type Line, note, paint, printJson, say, warn } from "../output/output.js";
import { fields, indent } from "../output/table.js";
import { readCommand } from "./project.js";

interface Options extends JsonFlag {
  id?: string;
  branch?: string;
  setup?: string[];
  check?: string[];
  push?: boolean;
  worktreeRoot?: string;
  try?: boolean;
}

export async function add(context: CommandContext, path: string | undefined, options: Options): Promise<void> {
  const { json, try: trial, ...choices } = options;
  const detected = await detectProject(resolve(path ?? "."), { target_branch: choices.branch, push: choices.push });
  const api = await context.api();
  const { projects } = await api.call("listprojects", {});
  const known = projects.find(({ repo_path }) => realPath(repo_path) === detected.path);
  if (known) {
    const already = `${detected.path} is already registered, as ${known.id}. Change it with: crew project set ${known.id} FIELD VALUE`;
    if (Object.keys(choices).length > 0) throw new CrewError(already);
    if (trial) await mustPass(context, known, detected, "");
    return json ? printJson({ project: known, created: false }) : say(already);
  }
  const taken = projects.map(({ id }) => id);
  if (choices.id !== undefined && taken.includes(choices.id)) {
    throw new CrewError(
      `The id ${choices.id} belongs to ${(await findProject(api, choices.id)).repo_path}. Choose another.`,
    );
  }

  const { delivery, forge, doubt } = await detectDelivery(context, detected);
  const draft = projectSchema.safeParse({
    id: choices.id ?? slugFor(detected.path, taken),
    repo_path: detected.path,
    target_branch: detected.target.branch,
    push: choices.push,
    delivery,
    setup: commandsOf(choices.setup) ?? detected.stacks.flatMap(({ setup }) => setup),
    checks: commandsOf(choices.check) ?? detected.stacks.flatMap(({ checks }) => checks),
    worktree_root: choices.worktreeRoot === undefined ? detected.worktreeRoot : resolve(choices.worktreeRoot),
  });
  if (!draft.success) throw new CrewError(`Cannot register ${detected.path}: ${describeIssues(draft.error)}.`);
  const planned = draft.data;
  (json ? note : say)(paint("bold", planned.id), ...indent(describePlan(planned, detected, forge)), "");

  const runnable = planned.setup.length + planned.checks.length > 0;
  const question = "Try the set-up and checks once, in a throwaway checkout?";
  if (runnable && (trial ?? (isInteractive() && !json && (await confirm(question, true))))) {
    const ways = "Mend that, or give other commands with --setup and --check, or register it as it is with --no-try.";
    await mustPass(context, planned, detected, ` Nothing was registered.\n${ways}`);
  }
  const { id, repo_path, target_branch, push, setup, checks, worktree_root } = planned;
  const { project } = await api.call("createproject", {
    id,
    repo_path,
    target_branch,
    push,
    delivery,
    setup,
    checks,
    worktree_root,
  });
  if (json) printJson({ project, created: true });
  else say(["Registered ", paint("cyan", id), '. File a task: crew add "TITLE"']);

  if (doubt) {
    const fix = `If it is: crew project set ${id} delivery pr`;
    warn(`Cannot tell whether ${detected.target.branch} is protected. ${doubt} ${fix}`);
  }
  if (detected.uncommitted.length > 0) {
    const fix = `commit them, or: crew project set ${id} allow_dirty true`;
    warn(`There are uncommitted changes (${listSome(detected.uncommitted)}). Tasks wait until you ${fix}`);
  }
  if (context.remoteUrl !== undefined)
    warn(`The board is remote. The daemon must find the repository at ${repo_path} too.`);
}

function commandsOf(words: string[] | undefined): unknown[] | undefined {
  return words?.filter((word) => word !== "none").map(readCommand);
}

async function mustPass(
  context: CommandContext,
  project: Project,
  { target }: Detected,
  otherwise: string,
): Promise<void> {
  const { tryCommands } = await import("../../app/by-hand.js");
  const failure = await tryCommands(context, project, target.commit, interruption());
  if (failure) throw new CrewError(`In a fresh checkout of ${target.branch}: ${failure}${otherwise}`);
  note(paint("green", "The set-up and checks pass."), "");
}

function describePlan(project: Project, { path, top, target, stacks, worktreeRoot }: Detected, forge?: string): Line[] {
  const commands = (list: Command[]) => list.map(describeCommand).join("\n");
  const beside = worktreeRoot !== null && project.worktree_root === worktreeRoot;
  const unverified = `none, so work lands unverified. Add some: crew project set ${project.id} checks "COMMAND"`;
  const pushes = `Crew will PUSH finished work to ${target.remote}/${target.branch}. (--no-push keeps it local.)`;
  const pulls = `${target.branch} is protected on ${forge}, so Crew will PUSH a branch and open a pull request for each task.`;
  const local = `on the local branch. Nothing is pushed${project.push === false ? "" : " while it has no upstream"}.`;
  return fields([
    ["repository", path === top ? path : `${path}\n(a folder of ${top}, where agents and checks will work)`],
    ["detected", stacks.map(({ name }) => name).join(", ") || paint("dim", "no toolchain that Crew knows")],
    ["branch", target.branch],
    ["set-up", commands(project.setup) || paint("dim", "none")],
    ["checks", commands(project.checks) || paint("yellow", unverified)],
    [
      "worktrees",
      [
        project.worktree_root ?? join(path, ".worktrees"),
        paint("dim", beside ? "\n(beside the repository, since Node and its tools would look into a nested one)" : ""),
      ],
    ],
    ["landing", target.remote ? paint("yellow", project.delivery === "pr" ? pulls : pushes) : local],
  ]);
}
