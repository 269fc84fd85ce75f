// What one board carries: a real daemon, and 1,000 simulated workers that speak to it over HTTP.
import { randomUUID } from "node:crypto";
import { readFileSync, symlinkSync } from "node:fs";
import { Agent, request } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { SDK } from "../../test/temporal/server.mjs";
import { withTemporal } from "./hosts.mjs";
import { median, repeat, timed, withRig } from "./rig.mjs";

const [WORKERS, PER_HOST, PER_PROJECT] = [1000, 10, 100];
const [BEAT_MS, SPAN_MS, STEP_MS, TRANSCRIPT_MS] = [5000, 20_000, 120_000, 10_000];

export const heartbeats = () => withTemporal(measure);

function measure(launcher) {
  return withRig({ settings: { launcher } }, async (rig) => {
    symlinkSync(SDK, join(rig.home, "node_modules"));
    const seeded = await seed(rig);
    const { url, pid } = await rig.startDaemon();
    const workers = seeded.map((worker) => simulate(url, worker));
    for (const { beat } of workers) await beat();
    const beating = await underLoad(pid, workers, []);
    const working = await underLoad(pid, workers, [
      [STEP_MS, "handOver"],
      [TRANSCRIPT_MS, "transcribe"],
    ]);
    const reads = await repeat(25, () => timed(() => workers[0].readState()));
    let sent = 0;
    const end = performance.now() + 5000;
    await Promise.all(
      workers.slice(0, 50).map(async ({ beat }) => {
        for (; performance.now() < end; sent++) await beat();
      }),
    );
    for (const { close } of workers) close();
    return [
      ...rows("1,000 workers' heartbeats", beating),
      ...rows("… with steps and transcripts too", working),
      { measure: "one read of the dispatch state, 1,000 sessions running", value: median(reads), unit: "ms" },
      { measure: "heartbeats, as fast as the board answers", value: sent / 5, unit: "a second" },
    ];
  });
}

function rows(name, { waits, cpu }) {
  const sorted = waits.toSorted((a, b) => a - b);
  return [
    { measure: `${name}: median answer`, value: median(waits), unit: "ms" },
    { measure: "… 99th percentile", value: sorted[Math.floor(sorted.length * 0.99)], unit: "ms", target: BEAT_MS },
    { measure: "… the daemon's share of a core", value: cpu, unit: "%" },
  ];
}

async function seed(rig) {
  const { api } = rig;
  const workers = [];
  for (let n = 0, token; n < WORKERS; n++) {
    const [project, host] = [`project-${Math.floor(n / PER_PROJECT)}`, `host-${Math.floor(n / PER_HOST)}`];
    if (n % PER_PROJECT === 0)
      await api.call("createproject", { id: project, repo_path: rig.repo, simultaneity: PER_PROJECT });
    if (n % PER_HOST === 0) token = (await api.call("createtoken", { name: host, scope: "worker" })).secret;
    const task_id = await rig.add({ project });
    const worker = { host, run: `${task_id}:first`, pid: n + 1, start: "1" };
    const { session } = await api.call("claimtask", { task_id, step: "Build", identity: "wren", after: null, worker });
    workers.push({ token, task_id, worker, session_id: session.id, leads: n % PER_HOST === 0 });
  }
  return workers;
}

/** One worker, with a connection of its own. Its calls follow one another, and any refusal ends the measure. */
function simulate(url, { token, task_id, worker, session_id, leads }) {
  const agent = new Agent({ keepAlive: true, maxSockets: 1 });
  const call = (name, input) =>
    new Promise((resolve, reject) => {
      const options = { method: "POST", agent, headers: { authorization: `Bearer ${token}` } };
      request(`${url}/api/${name}`, options, (reply) => {
        reply
          .resume()
          .on("end", () => (reply.statusCode === 200 ? resolve() : reject(new Error(`${name}: ${reply.statusCode}`))));
      })
        .on("error", reject)
        .end(JSON.stringify(input));
    });
  let [current, written, beats] = [session_id, 0, 0];
  let last = Promise.resolve();
  const inTurn = (work) => () => {
    last = last.then(work);
    return last;
  };
  const readState = (alone) => call("getdispatchstate", { task_id, alone });
  const save = () => call("heartbeat", { session_id: current, worker, usage, data });
  const usage = { inputTokens: 50_000, outputTokens: 2000, costUsd: 0.2 };
  const data = {
    start_tree: "a".repeat(40),
    carried: { by: randomUUID(), work: null },
    conversation: { id: randomUUID() },
  };
  return {
    readState,
    close: () => agent.destroy(),
    beat: inTurn(async () => {
      await call("heartbeat", { session_id: current, worker });
      if (leads && beats++ % 2 === 0)
        await call("reporthost", { instance: "bench", queue: "crew", slots: PER_HOST, version: "0" });
    }),
    transcribe: inTurn(() => {
      const entries = [{ at: new Date().toISOString(), type: "text", text: "x".repeat(2000) }];
      return call("appendtranscript", { session_id: current, first: written++, entries });
    }),
    /** The calls with which a real worker ends one step and begins the next. */
    handOver: inTurn(async () => {
      const claim = { id: randomUUID(), step: "Build", identity: "wren", worker };
      await save();
      await readState(true);
      await call("finishsession", { session_id: current, status: "completed", notes: "Built.", claim });
      [current, written] = [claim.id, 0];
      await call("gettask", { id: task_id });
      await readState(true);
      for (let n = 0; n < 3; n++) await save();
    }),
  };
}

/** Each worker acts on a fixed schedule, spread evenly. A wait counts from when the heartbeat was due. */
async function underLoad(pid, workers, more) {
  const ticks = () => {
    const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ");
    return Number(fields[11]) + Number(fields[12]);
  };
  const [before, began, waits] = [ticks(), performance.now(), []];
  const schedules = workers.flatMap((worker, n) =>
    [[BEAT_MS, "beat"], ...more].map(async ([everyMs, act]) => {
      for (let due = (everyMs * n) / WORKERS; due < SPAN_MS; due += everyMs) {
        await sleep(Math.max(0, began + due - performance.now()));
        await worker[act]();
        if (act === "beat") waits.push(Math.max(0, performance.now() - began - due));
      }
    }),
  );
  await Promise.all(schedules);
  return { waits, cpu: ((ticks() - before) * 1000) / (performance.now() - began) };
}
