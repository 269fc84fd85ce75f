import { join, resolve } from "node:path";
import { type Detected, detectDelivery, detectProject, slugFor } from "../../admin/detect-project.js";
import { DEFAULT_BRANCH_PREFIX, type Project, projectSchema } from "../../api/project.js";
import { findProject, realPath } from "../../app/queries.js";
import { problemsOf, tryCommands } from "../../app/trial.js";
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
  branchPrefix?: string;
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
    if (trial) await tryProject(context, known.id);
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
    branch_prefix: choices.branchPrefix,
    push: choices.push,
    delivery,
    setup: commandsOf(choices.setup) ?? detected.stacks.flatMap(({ setup }) => setup),
    checks: commandsOf(choices.check) ?? detected.stacks.flatMap(({ checks }) => checks),
    worktree_root: choices.worktreeRoot === undefined ? detected.worktreeRoot : resolve(choices.worktreeRoot),
  });
  if (!draft.success) throw new CrewError(`Cannot register ${detected.path}: ${describeIssues(draft.error)}.`);
  const { planned, problems, refusals } = await withUsablePrefix(context, draft.data, options);
  (json ? note : say)(paint("bold", planned.id), ...indent(describePlan(planned, detected, refusals, forge)), "");
  // Before the trial, since one of them may be why it fails.
  for (const { cause, fix } of problems) warn(`${cause} ${fix}`);
  if (
    choices.check === undefined &&
    detected.stacks.some(({ name, checks }) => name === "pytest" && checks.length === 0)
  ) {
    warn(
      "The project uses pytest, and this machine has neither that nor a way to install it. Install uv, or python3-venv.",
    );
  }

  const runnable = planned.setup.length + planned.checks.length > 0;
  const question = "Try the set-up and checks once, in a throwaway checkout?";
  if (runnable && (trial ?? (isInteractive() && !json && (await confirm(question, true))))) {
    const ways = "Mend that, or give other commands with --setup and --check, or register it as it is with --no-try.";
    await mustPass(context, planned, detected, ` Nothing was registered.\n${ways}`);
  }
  const { id, repo_path, target_branch, branch_prefix, push, setup, checks, worktree_root } = planned;
  const { project } = await api.call("createproject", {
    id,
    repo_path,
    target_branch,
    // A board of an earlier release does not know the field.
    branch_prefix: branch_prefix === DEFAULT_BRANCH_PREFIX ? undefined : branch_prefix,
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

export async function tryProject(context: CommandContext, given: string | undefined): Promise<void> {
  const project = await findProject(await context.api(), given, "after `try`");
  const detected = await detectProject(project.repo_path, { target_branch: project.target_branch, push: project.push });
  for (const { cause, fix } of await problemsOf(context, project, true, interruption())) warn(`${cause} ${fix}`);
  await mustPass(context, project, detected, "");
}

/** Git may refuse one prefix, and a hook the next. `refusals` says why the usual one was given up. */
async function withUsablePrefix(context: CommandContext, draft: Project, options: Options) {
  const refusals: string[] = [];
  for (let planned = draft; ; ) {
    const problems = await problemsOf(context, planned, options.try === true, interruption());
    const { prefix, cause = "" } = problems.find(({ kind }) => kind === "branch_name") ?? {};
    if (!prefix || options.branchPrefix !== undefined || refusals.length === 3) return { planned, problems, refusals };
    refusals.push(cause);
    planned = { ...planned, branch_prefix: prefix };
  }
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
  const trial = await tryCommands(context, project, target.commit, interruption());
  if (trial.kind === "red") throw new CrewError(`In a fresh checkout of ${target.branch}: ${trial.reason}${otherwise}`);
  note(paint("green", "The set-up and checks pass."));
  if (trial.kind === "unproven") {
    if (project.checks.length > 0)
      warn("Crew found no source to spoil, so it cannot tell whether the checks can fail.");
  } else if (trial.failure) note(paint("green", `They can fail too. With the source spoiled: ${trial.failure}`));
  else {
    const fix = `Add one that runs the code: crew project set ${project.id} checks "COMMAND"`;
    warn(`The checks stayed green with ${listSome(trial.spoiled)} spoiled, so they would let broken work land. ${fix}`);
  }
  note("");
}

function describePlan(project: Project, detected: Detected, refusals: readonly string[], forge?: string): Line[] {
  const { path, top, target, stacks, worktreeRoot, foundInParents } = detected;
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
    [
      "tasks' branches",
      [`${project.branch_prefix}<task id>`, paint("dim", refusals.map((one) => `\n(${one})`).join(""))],
    ],
    ["set-up", commands(project.setup) || paint("dim", "none")],
    ["checks", commands(project.checks) || paint("yellow", unverified)],
    [
      "worktrees",
      [
        project.worktree_root ?? join(top, ".worktrees"),
        paint(
          "dim",
          beside ? `\n(beside the repository: from inside it, tools would find your own ${foundInParents})` : "",
        ),
      ],
    ],
    ["landing", target.remote ? paint("yellow", project.delivery === "pr" ? pulls : pushes) : local],
  ]);
}
