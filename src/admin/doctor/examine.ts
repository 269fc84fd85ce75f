import { existsSync } from "node:fs";
import { Cron } from "croner";
import { readPolicy } from "../../api/config.js";
import type { DispatchState } from "../../api/dispatch-state.js";
import { connect, remoteBoardUrl } from "../../app/connect.js";
import { loadSetup } from "../../app/setup.js";
import { verifyDatabase } from "../../board/database.js";
import { MIGRATIONS } from "../../board/migrations.js";
import type { Home } from "../../settings/home.js";
import { formatDuration } from "../../system/clock.js";
import { createLogger } from "../../system/logger.js";
import { plural } from "../../system/text.js";
import type { Setup } from "../../task/crew.js";
import { installedService } from "../service/definition.js";
import { checking, type Finding, fail, ok, warn } from "./finding.js";
import { checkBrowser, checkDisk, checkGit, checkNode } from "./machine.js";
import { checkProject } from "./projects.js";
import { checkProviders } from "./providers.js";
import { checkTemporal } from "./temporal.js";

/** Checks all that a tick and its workers need, in this process's environment. It calls no model. */
export async function examine(home: Home): Promise<Finding[]> {
  const node = checkNode();
  const git = await checking("git", async () => [await checkGit()]);
  const rest = await checking("settings", async () => {
    const setup = loadSetup(home);
    const { launcher } = setup.settings;
    // The machine with the board hands its runs to hosts, and calls no agent.
    const routes = launcher.kind !== "local" && remoteBoardUrl(setup.settings) === undefined;
    const [providers, temporal, board] = await Promise.all([
      routes ? [] : checkProviders(setup),
      launcher.kind === "local" ? [] : checking("temporal", async () => [await checkTemporal(home, launcher)]),
      // With no SQLite the board could only repeat what is wrong with Node.
      node.level === "fail" ? [] : checking("board", () => checkBoard(home, setup)),
    ]);
    const settings = ok("settings", `${home.settingsFile}, with ${plural(setup.catalog.workflows.length, "workflow")}`);
    return [settings, checkDisk("disk", home.root, setup.settings), ...providers, ...temporal, ...board];
  });
  return [node, ...git, ...rest];
}

async function checkBoard(home: Home, setup: Setup): Promise<Finding[]> {
  const remote = remoteBoardUrl(setup.settings);
  if (remote === undefined && existsSync(home.boardFile)) verifyDatabase(home.boardFile, MIGRATIONS);
  const api = await connect(home, setup.settings);
  try {
    const state = await api.call("getdispatchstate", {});
    const crew = { ...setup, home, api, log: createLogger({}) };
    const hasPages = state.projects.some(({ preview, qa_url }) => preview !== null || qa_url !== null);
    const others = await Promise.all([
      ...state.projects.map((project) => checking(`project ${project.id}`, () => checkProject(crew, project))),
      checkBrowser(setup.settings, hasPages),
      checking("poll", () => [checkPoll(state, installedService(home)?.every)]),
    ]);
    return [
      ...state.provider_pauses.map(({ provider, until, message }) =>
        warn(`provider ${provider}`, `It is paused until ${until}: ${message}`, "Mend that if you can, or wait."),
      ),
      ok("board", `${remote ?? home.boardFile}, with ${plural(state.ready_tasks.length, "open task")}`),
      ...(state.projects.length === 0 ? [warn("project", "There is none.", "Run: crew project add PATH")] : []),
      ...others.flat(),
    ];
  } finally {
    await api.close();
  }
}

/** `every` is a timer's seconds, null for a daemon's service, and undefined where there is no service. */
function checkPoll({ last_polled_at, config }: DispatchState, every: number | null | undefined): Finding {
  const fix = every === undefined ? "Run `dispatch`, or: crew service install" : "Read `crew service logs`.";
  if (last_polled_at === null) return warn("poll", "No tick has run yet.", fix);
  const last = new Date(last_polled_at);
  const secondMiss = every
    ? last.getTime() + 2 * every * 1000
    : (new Cron(readPolicy(config).pollSchedule).nextRuns(2, last)[1]?.getTime() ?? Infinity);
  const age = `${formatDuration(Date.now() - last.getTime())} ago`;
  if (Date.now() < secondMiss + 60_000) return ok("poll", `the last tick was ${age}`);
  const say = every === undefined ? warn : fail;
  return say("poll", `Ticks have stopped: the last was at ${last_polled_at}.`, fix);
}
