// Kills real workers at the crash points in src/, and inspects what recovery leaves.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { packagePath } from "../../src/system/package.js";
import { listProcesses, startedWith } from "../../src/system/process-table.js";
import { git, scratch } from "../support/scratch.js";
import { outsidePool } from "../worktree/fixture.js";

function sourcesIn(folder) {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) return entry.name === "node_modules" ? [] : sourcesIn(path);
    return /\.tsx?$/.test(path) ? readFileSync(path, "utf8") : [];
  });
}

/** The argument of every call of `crashPoint`, as written. */
export const CALLS = sourcesIn(packagePath("src"))
  .flatMap((source) => [...source.matchAll(/(?<!function )crashPoint\((.*?)\)/g)])
  .map(([, argument]) => argument);
export const POINTS = [...new Set(CALLS.map((argument) => argument.slice(1, -1)))];

/** The points that each scenario arms. A scenario fails unless a worker dies at every one of its own. */
const SCENARIOS = {
  quick: /^land:(intent-recorded|moved)$/,
  checkedOut: /^(prepare|checkout|commit|branch|land|integrate|cleanup|session):/,
  notCheckedOut: /^(land:(?!conflict)|integrate:)/,
  pushed: /^(push:|land:(?!moving)|integrate:)/,
  npm: /^(publish:(?!deploy)|commit:after|land:(intent-recorded|moved))/,
  artifact: /^(publish:(deploy|confirmed|recorded|post-deploy)|checkout:|session:)/,
};

/** Whether a scenario arms the point, or the test of another step does, by writing the point's file. */
export function isCovered(point) {
  if (Object.values(SCENARIOS).some((points) => points.test(point))) return true;
  const arms = (source) => source.includes("CREW_CRASH_POINTS") && source.includes(`"${point}": ""`);
  return sourcesIn(packagePath("test")).some(arms);
}

/** Armed in turn, these two bring a task to the start of its Publish. */
export const UNTIL_PUBLISH = ["integrate:recorded", "session:finished"];

const MOST_TASKS = 6;

export function makeRig(scenario) {
  const folder = scratch("points");
  const armed = join(folder, "armed");
  mkdirSync(armed);
  const arm = (point) => writeFileSync(join(armed, point), "");
  const isArmed = (point) => existsSync(join(armed, point));
  let left = POINTS.filter((point) => SCENARIOS[scenario].test(point));

  /** Runs one task to its end, with each point that has not yet fired armed once those of `first` have. */
  async function survive(crew, id, first) {
    for (const point of first) {
      arm(point);
      await crew.tick();
      expect(isArmed(point), `${point} is still armed`).toBe(false);
    }
    const before = (await crew.sessions(id)).length;
    for (const point of left) arm(point);
    await crew.drain();
    const fired = left.filter((point) => !isArmed(point));
    left = left.filter(isArmed);
    for (const point of left) rmSync(join(armed, point));

    const { task, sessions } = await crew.get(id);
    const setbacks = sessions.slice(before).filter(({ status }) => status !== "completed");
    const unexplained = setbacks.filter(({ failure_reason }) => !/^The worker .* is gone/.test(failure_reason));
    expect(
      unexplained.map(({ step, notes }) => `${step}: ${notes}`),
      `after ${fired}`,
    ).toEqual([]);
    expect(task.status).toBe("done");
    expectNothingLeft(crew, id);
    return fired;
  }

  return {
    /** For `makeCrew`. */
    options: { env: { CREW_CRASH_POINTS: armed }, config: { maxConsecutiveFailures: 0, maxSessionsPerTask: 0 } },
    /** Recovery from one point can go past another, so tasks follow one another until every point has fired. */
    async run(crew, { add, verify, first = [] }) {
      expect(left).not.toEqual([]);
      for (let n = 1; n <= MOST_TASKS && left.length > 0; n++) {
        const id = await add(`task-${n}`);
        await verify({ id, n, fired: await survive(crew, id, first) });
      }
      expect(left, "points that no worker reached").toEqual([]);
    },
  };
}

/** How many commits on `main` say that they are this task's. */
export function commitsOf(repo, id) {
  return Number(git(repo, "rev-list", "--count", `--grep=^Crew-Task: ${id}$`, "main"));
}

function expectNothingLeft({ repo, home }, id) {
  const inGit = outsidePool(join(repo, ".git"));
  const root = join(repo, ".worktrees");
  const inRoot = existsSync(root) ? readdirSync(root, { recursive: true }) : [];
  expect({
    fsck: git(repo, "fsck", "--strict", "--no-dangling"),
    worktrees: inGit.filter((path) => path.startsWith("worktrees/")),
    folders: inRoot.filter((path) => !/^\.(registry|git|git\/.*|gitignore)$/.test(path)),
    branches: git(repo, "for-each-ref", "refs/heads/task"),
    locks: inGit.filter((path) => path.endsWith(".lock")),
    processes: [...startedWith(`CREW_TASK_ID=${id}`, listProcesses())],
    resources: readdirSync(home.taskProcesses("")),
  }).toEqual({ fsck: "", worktrees: [], folders: [], branches: "", locks: [], processes: [], resources: [] });
}
