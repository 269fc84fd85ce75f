// Each fault resolves, once it is over, to whether it found something to strike.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isAlive, signal } from "./processes.mjs";
import { SPOILERS } from "./relay.mjs";
import { launch } from "./services.mjs";
import { linesOf } from "./stage.mjs";

/** How long Crew watches a silent worker before it gives it up, and a little more. */
const graceMs = ({ patienceMs }) => Math.min(8000, 0.4 * patienceMs) + 3000;
/** Heartbeats are nearly all of the traffic, so the calls that decide something are sought out. */
const ACTIONS = ["finishsession", "finishsession", "claimtask", "heartbeat", "getdispatchstate", "gettask", undefined];

/** The step is drawn first, or nearly every fault would meet a long Build and none a landing. */
function someWorker({ workers }, random) {
  const live = workers();
  const step = random.pick([...new Set(live.map((session) => session.step))].sort());
  return random.pick(live.filter((session) => session.step === step))?.worker;
}

function someAgent({ stage, workers }, random) {
  const latest = ({ task_id }) => {
    const signedIn = readFileSync(stage.path("agents", task_id), "utf8");
    const [pid, ...start] = linesOf(signedIn).at(-1)?.split(" ") ?? [];
    return pid ? { pid: Number(pid), start: start.join(" ") } : [];
  };
  return random.pick(workers().flatMap(latest).filter(isAlive));
}

const VICTIMS = {
  "a worker": someWorker,
  "an agent": someAgent,
  "the daemon": ({ daemon }) => daemon.run,
  "the board": ({ board }) => board.run,
};

const kill = (victim) => async (world, random) => {
  const target = VICTIMS[victim](world, random);
  if (!target) return false;
  target.doomed = true;
  return signal(target, "SIGKILL");
};

const freeze = (victim, long) => async (world, random) => {
  const target = VICTIMS[victim](world, random);
  if (!target || world.frozen.has(target.pid) || !signal(target, "SIGSTOP")) return false;
  world.frozen.add(target.pid);
  const until = Date.now() + random.between(200, 3000) + (long ? world.stage.patienceMs + graceMs(world.stage) : 0);
  while (Date.now() < until && isAlive(target)) await sleep(100);
  signal(target, "SIGCONT");
  world.frozen.delete(target.pid);
  return true;
};

/** The client makes three attempts at a call, so up to four in a row are spoiled. */
const spoil = (spoiler) => (world, random) =>
  world.relay.trap({ action: random.pick(ACTIONS), spoil: spoiler, times: random.between(1, 4), withinMs: 4000 });

const outage = ({ relay }, random) =>
  relay.trap({ spoil: SPOILERS["cut the call"], times: Infinity, withinMs: random.between(500, 3000) });

async function raceTick(world, random) {
  const tick = launch(world.stage, ["dispatch", "--tick"], world.someRoute(random));
  world.ticks.push(tick.pid);
  await tick.ended;
  return true;
}

/** A person commits to the target branch, and tries again for as long as Crew's own git is in the way. */
async function moveTarget({ stage, moving, stop }, random) {
  const { id, author, target } = random.pick(stage.projects);
  if (moving.has(id)) return false;
  moving.add(id);
  const line = `edit-person-${stage.journal("person").length}-${id}`;
  const git = (...args) => stage.git(author, ...args);
  const persist = async (work) => {
    for (let attempt = 1; ; attempt++) {
      try {
        return await work();
      } catch (error) {
        if (attempt === 300 || stop.aborted) throw error;
        await sleep(200);
      }
    }
  };
  mkdirSync(join(author, "people"), { recursive: true });
  writeFileSync(join(author, "people", line), `${line}\n`);
  await persist(() => git("add", `people/${line}`));
  await persist(() => git("commit", "-qm", "Commit by hand", "--only", `people/${line}`));
  if (author !== target) await persist(() => git("pull", "-q", "--rebase").then(() => git("push", "-q")));
  stage.note("person", id, line);
  moving.delete(id);
  return true;
}

/** Each fault's name, how many of a hundred it is, and what it does. */
export const FAULTS = [
  ["kill a worker", 20, kill("a worker")],
  ["kill an agent", 9, kill("an agent")],
  ["kill the daemon", 2, kill("the daemon")],
  ["kill the board", 1, kill("the board")],
  ["freeze a worker", 9, freeze("a worker")],
  ["freeze an agent", 5, freeze("an agent")],
  ["freeze the daemon", 2, freeze("the daemon")],
  ["freeze the board", 1, freeze("the board")],
  ["freeze a worker past its timeout", 2, freeze("a worker", true)],
  ["freeze an agent past its timeout", 2, freeze("an agent", true)],
  ["freeze the daemon past the timeout", 1, freeze("the daemon", true)],
  ...Object.entries(SPOILERS).map(([name, spoiler]) => [name, 5, spoil(spoiler)]),
  ["cut every call for a while", 2, outage],
  ["race the daemon with a tick", 3, raceTick],
  ["move the target branch", 6, moveTarget],
];

/** Every fault once, so that a short run has them all, and then shuffled hundreds without end. */
export function* deal(random) {
  yield* random.shuffle(FAULTS);
  for (;;) yield* random.shuffle(FAULTS.flatMap((fault) => Array(fault[1]).fill(fault)));
}
