import type { CrewApi } from "../api/actions.js";
import { isApiError } from "../api/errors.js";
import type { Session } from "../api/session.js";
import type { Task } from "../api/task.js";
import { readActivity } from "../app/queries.js";
import { clip } from "../system/text.js";
import { oneLine, paint, type Text, textOf } from "./output/output.js";
import { gistOf, outcomeOf } from "./output/task.js";
import { elapsed } from "./output/time.js";

/** A worker closes or parks its task just after it has ended the last session. */
const LINGER_MS = 60_000;
/** For a board that tells of no changes. */
const FALLBACK_MS = 2000;

/** A step's start or end, or where the task came to rest. */
export interface News {
  task_id: string;
  at: string;
  /** For a log. */
  message: string;
  /** The same with colours, for a terminal. */
  parts: Text[];
}

export interface Follower {
  /** Follows each session's task from that session on, for as long as its run lasts. A repeat adds nothing. */
  add(sessions: readonly Session[]): void;
  /** Tells what is still untold, and stops. */
  stop(): Promise<void>;
}

interface Trail {
  /** The start times of the first session to tell of, and of the latest whose start and whose end were told. */
  from: number;
  started: number;
  ended: number;
}

/** Tells of the steps of running tasks, from the board alone, so that it does not matter where their workers are. */
export function followSteps(api: CrewApi, tell: (news: News) => void): Follower {
  const trails = new Map<string, Trail>();
  const following = new Set<string>();
  let queue = Promise.resolve();
  let lookQueued = false;

  function say(task_id: string, at: string, ...parts: Text[]): void {
    tell({ task_id, at, parts, message: parts.map(textOf).join("") });
  }

  async function catchUp(id: string, trail: Trail): Promise<void> {
    const { task, sessions } = await api.call("gettask", { id });
    for (const session of sessions) {
      const start = Date.parse(session.started_at);
      if (start < trail.from || start <= trail.ended) continue;
      if (start > trail.started && !session.skipped) say(id, session.started_at, `${session.step} started.`);
      trail.started = start;
      if (session.status === "running") return;
      say(id, session.ended_at ?? session.started_at, ...describeEnd(session, sessions));
      trail.ended = start;
    }
    const rest = describeRest(task);
    if (rest) say(id, task.updated_at, rest);
    const last = sessions.at(-1);
    const mayRest = last?.status === "completed" || last?.status === "rejected";
    if (rest || !mayRest || Date.now() - Date.parse(last.ended_at ?? last.started_at) > LINGER_MS) following.delete(id);
  }

  async function look(): Promise<void> {
    lookQueued = false;
    if (following.size === 0) return;
    const { active_sessions } = await readActivity(api);
    const running = new Map(active_sessions.map(({ task_id, started_at }) => [task_id, Date.parse(started_at)]));
    for (const id of [...following]) {
      const trail = trails.get(id);
      if (!trail || running.get(id) === trail.started) continue;
      await catchUp(id, trail).catch((error: unknown) => {
        if (isApiError(error, "not_found")) following.delete(id);
      });
    }
  }

  function wake(): void {
    if (lookQueued) return;
    lookQueued = true;
    // A board that fails now is asked again at the next look, and no news is lost.
    queue = queue.then(look).catch(() => {});
  }

  const unwatch = api.watch(wake);
  const timer = setInterval(wake, FALLBACK_MS).unref();
  return {
    add(sessions) {
      queue = queue.then(() => {
        for (const { task_id, started_at } of sessions) {
          const from = Date.parse(started_at);
          if (following.has(task_id) || from <= (trails.get(task_id)?.ended ?? 0)) continue;
          trails.set(task_id, { from, started: 0, ended: 0 });
          following.add(task_id);
        }
      });
      queue = queue.then(look).catch(() => {});
    },
    async stop() {
      unwatch();
      clearInterval(timer);
      await queue.then(look).catch(() => {});
    },
  };
}

function describeEnd(session: Session, sessions: Session[]): Text[] {
  const gist = clip(gistOf(session), 160);
  const took = session.skipped ? "" : ` (${elapsed(session)})`;
  return [`${session.step} `, outcomeOf(session, sessions), `${took}.`, paint("dim", gist && ` ${gist}`)];
}

function describeRest(task: Task): Text | undefined {
  if (task.state === "done") return paint("green", `Done: ${oneLine(task.title)}`);
  if (task.pending) return paint("magenta", "It waits for you: crew inbox");
  if (task.state !== "parked") return undefined;
  return paint("red", `${task.cancelled_at ? "Cancelled" : "Parked"}: ${oneLine(task.park_reason ?? "")}`);
}
