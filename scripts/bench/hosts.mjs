// Throughput with one, two and three joined hosts, around a real Temporal server.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { hasTemporal, SDK, startTemporal } from "../../test/temporal/server.mjs";
import { here, median, repeat, timed, until, withRig } from "./rig.mjs";

const [CHORES, SLOTS, BUILD_SECONDS, RUNS] = [12, 2, 5, 3];

/** Lends `work` the launcher's settings for a server of its own. */
export async function withTemporal(work) {
  if (!hasTemporal) throw new Error("This measure needs Temporal. Run: node scripts/install-temporal.mjs");
  const folder = mkdtempSync(join(tmpdir(), "crew-bench-temporal-"));
  const temporal = await startTemporal(folder);
  try {
    return await work({ kind: "temporal", address: temporal.address });
  } finally {
    await temporal.kill();
    rmSync(folder, { recursive: true, force: true });
  }
}

export function hosts() {
  return withTemporal(async (launcher) => {
    let fleets = 0;
    const rounds = await repeat(RUNS, () => repeat(3, (index) => drain(launcher, index + 1, `queue-${++fleets}`)));
    return [0, 1, 2].flatMap((index) => {
      const ms = median(rounds.map((round) => round[index]));
      const rate = {
        measure: `throughput, hosts: ${index + 1}`,
        value: (CHORES * 60_000) / ms,
        unit: "tasks a minute",
      };
      const gain = {
        measure: "… against one host",
        value: median(rounds.map((round) => round[0] / round[index])),
        unit: "×",
      };
      return index === 0 ? [rate] : [rate, gain];
    });
  });
}

/** The time from filing the chores to the last one's end, the hosts' first clones included. */
function drain(launcher, count, queue) {
  return withRig({ files: 1000, settings: { launcher }, project: { queue, simultaneity: 100 } }, async (rig) => {
    const remote = join(rig.root, "remote.git");
    rig.run("git", "clone", "-q", "--bare", ".", remote);
    await rig.api.call("updateproject", { id: "bench", repo_url: remote });
    symlinkSync(SDK, join(rig.home, "node_modules"));
    const { url } = await rig.startDaemon();
    // Hosts share this machine's cores, so the agent waits, as one does for its model.
    const script = `[ "$CREW_STEP" != Build ] || sleep ${BUILD_SECONDS}; exec /bin/sh "$@"`;
    const args = ["-c", script, "sh", here("agent.sh"), rig.marks];
    const providers = [{ id: "waiting", kind: "command", command: "/bin/sh", args }];
    const joined = [];
    try {
      for (let n = 1; n <= count; n++)
        joined.push(await startHost(rig, url, `${queue}-${n}`, queue, { launcher, providers }));
      await until(() => joined.every((host) => host.serves()));
      return await timed(async () => {
        await repeat(CHORES, () => rig.add());
        await rig.drained(100);
      });
    } finally {
      for (const { child } of joined) if (child.kill("SIGTERM")) await once(child, "exit");
    }
  });
}

async function startHost(rig, url, name, queue, settings) {
  const home = join(rig.root, name);
  mkdirSync(home);
  symlinkSync(SDK, join(home, "node_modules"));
  writeFileSync(join(home, "crew.json"), JSON.stringify(settings));
  const { secret } = await rig.api.call("createtoken", { name, scope: "worker" });
  const own = { HOME: rig.root, TMPDIR: rig.root, CREW_HOME: home, CREW_BOARD_URL: url, CREW_BOARD_TOKEN: secret };
  const child = spawn(
    process.execPath,
    [here("../../dist/crew.js"), "worker", `--slots=${SLOTS}`, `--queue=${queue}`],
    {
      env: { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1", ...own },
      stdio: ["ignore", "ignore", "pipe"],
    },
  );
  let said = "";
  child.stderr.on("data", (text) => {
    said += text;
  });
  function serves() {
    if (child.exitCode !== null) throw new Error(`A host exited: ${said}`);
    return said.includes("serves the queue");
  }
  return { child, serves };
}
