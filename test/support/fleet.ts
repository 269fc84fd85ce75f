// A board, a bare remote and joined hosts, each with a home and a clone of its own, around a real Temporal server.
import { readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { openHome } from "../../src/settings/home.js";
import { listProcesses, signalProcess } from "../../src/system/process-table.js";
import { hasTemporal, SDK, startTemporal } from "../temporal/server.mjs";
import { makeCrew } from "./crew.js";
import { describeWith } from "./needs.js";
import { addRemote, git, makeRepo, scratch } from "./scratch.js";

let temporal = null;
let fleets = 0;

/** A suite that shares one server. */
export function describeFleet(name, suite) {
  describeWith(hasTemporal, "Run `node scripts/install-temporal.mjs`.", name, () => {
    beforeAll(async () => {
      temporal = await startTemporal(scratch("temporal"));
    });
    afterAll(() => temporal.kill());
    suite();
  });
}

/** Takes `makeCrew`'s options, and a `remote`. The board's own machine has no provider, and with `daemon: false` only serves. */
export async function makeFleet({ files, project, settings, limits, daemon = true, ...options } = {}) {
  const { repo = makeRepo(files), remote = addRemote(repo) } = options;
  // Tests share the server, so each has names of its own.
  const suffix = ++fleets;
  const queue = `queue-${suffix}`;
  const shared = { launcher: { kind: "temporal", address: temporal.address }, limits, minFreeDiskMb: 0 };
  const crew = await makeCrew({
    ...options,
    repo,
    processes: true,
    project: { repo_url: remote, queue, ...project },
    settings: { ...shared, providers: [], ...settings },
  });
  symlinkSync(SDK, crew.home.path("node_modules"));
  const board = daemon ? await crew.daemon() : crew.start("serve");
  if (!daemon) await expect.poll(() => board.stdout).toContain("http");
  const url = board.url ?? /http\S+/.exec(board.stdout)[0];
  const sdk = createRequire(join(SDK, "x"))("@temporalio/client");
  const connection = sdk.Connection.lazy({ address: temporal.address });
  const client = new sdk.Client({ connection });
  onTestFinished(() => connection.close());

  /** Starts `crew worker` in a new home, and resolves once it polls. With `start: false` the caller sets `run`. */
  async function host(label, { slots = 1, settings: own, env: more, queue: served = queue, start = true } = {}) {
    const name = `${label}-${suffix}`;
    const home = openHome(join(scratch("host"), "crew"));
    const configure = (given) =>
      writeFileSync(home.settingsFile, JSON.stringify({ ...shared, providers: [crew.provider], ...given }));
    configure(own);
    symlinkSync(SDK, home.path("node_modules"));
    const { secret } = await crew.api.call("createtoken", { name, scope: "worker" });
    const env = { CREW_HOME: home.root, CREW_BOARD_URL: url, CREW_BOARD_TOKEN: secret, ...more };
    const self = {
      ...{ name, home, env, configure },
      clones: `${home.root}-clones`,
      async start() {
        self.run = crew.start("worker", "--slots", String(slots), "--queue", served, { env });
        await expect.poll(() => /serves the queue|error:/.test(self.run.stderr)).toBe(true);
        return self;
      },
      /** Signals the whole machine: the host, its workers and all that they started. */
      signal(signal) {
        // Frozen first, so that none can start another process unseen.
        for (let round = 0; round < 3; round++) for (const one of processesOf(self)) signalProcess(one, "SIGSTOP");
        for (const one of processesOf(self)) signalProcess(one, signal);
      },
      worktrees: () =>
        readdirSync(self.clones)
          .filter((folder) => folder.endsWith(".worktrees"))
          .flatMap((folder) => readdirSync(join(self.clones, folder)).filter((entry) => !entry.startsWith("."))),
      log: () => readFileSync(home.logFile, "utf8"),
    };
    onTestFinished(() => self.run && self.signal("SIGKILL"));
    return start ? self.start() : self;
  }

  return {
    ...crew,
    ...{ remote, queue, temporal, client, board, url, host },
    refs: (prefix = "refs/crew") =>
      git(remote, "for-each-ref", "--format=%(refname)", prefix).split("\n").filter(Boolean),
    /** The tasks that the remote's commits name, oldest first. */
    landed: () =>
      git(remote, "log", "--reverse", "--format=%(trailers:key=Crew-Task,valueonly)", "main")
        .split("\n")
        .filter(Boolean),
    where: async (id) =>
      (await crew.sessions(id)).flatMap((s) =>
        s.skipped ? [] : `${s.step} ${s.status} on ${s.worker.host.replace(/-\d+$/, "")}`,
      ),
    why: async (id) => JSON.parse((await crew.run("explaintasks", JSON.stringify({ id }))).stdout).explanations[0],
    /** A host's options, under which these roles have a provider that it lacks. */
    without: (...roles) => ({
      settings: {
        providers: [crew.provider, { id: "absent", kind: "command", command: "/no/such/agent" }],
        agents: {
          default: { provider: crew.provider.id },
          ...Object.fromEntries(roles.map((role) => [role, { provider: "absent" }])),
        },
      },
    }),
    until: (id, status) => expect.poll(() => crew.status(id)).toBe(status),
  };
}

/** The host's process, the workers that hold its tasks' locks, and their descendants. */
function processesOf(host) {
  const table = listProcesses();
  const pids = new Set(
    host.run.child.exitCode === null && host.run.child.signalCode === null ? [host.run.child.pid] : [],
  );
  for (const worker of holders(host.home))
    if (table.some((row) => row.pid === worker.pid && row.start === worker.start)) pids.add(worker.pid);
  for (const pid of pids) for (const row of table) if (row.parent === pid) pids.add(row.pid);
  return table.filter(({ pid }) => pids.has(pid));
}

function holders(home) {
  try {
    const names = readdirSync(home.taskLock("")).filter((name) => name.endsWith(".worker"));
    return names.map((name) => JSON.parse(readFileSync(home.taskLock(name), "utf8")));
  } catch {
    return [];
  }
}
