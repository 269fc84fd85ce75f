import { randomUUID } from "node:crypto";
import type { Output, ParsedInput } from "../../api/actions.js";
import { ApiError } from "../../api/errors.js";
import type { Session } from "../../api/session.js";
import { digest } from "../../system/digest.js";
import { clip } from "../../system/text.js";
import type { Context, Handlers } from "../context.js";
import { announceStatus, recordStage, requirePairedAssurance } from "../gated.js";
import { addEvent } from "../records/events.js";
import { addSessionNotices } from "../records/notices.js";
import { notRunning, requireRunning, requireSession, saveSession, workerAfter } from "../records/sessions.js";
import { recordUsage } from "../records/spend.js";
import { requireTask, saveTask, type TaskEntry } from "../records/tasks.js";
import type { Store } from "../store.js";
import { endSession, moveTask, parkWithNote } from "../transitions.js";
import { toUtc } from "../utc.js";
import { handOver } from "./claims.js";

type Finish = ParsedInput<"finishsession">;

const PARK_REASON_CHARS = 1000;

export const sessionHandlers: Handlers<"getsession" | "heartbeat" | "finishsession"> = {
  getsession: ({ store }, { session_id }) => ({ session: requireSession(store, session_id) }),

  heartbeat(context, input) {
    const { store, now } = context;
    const session = requireRunning(store, input.session_id);
    const entry = requireTask(store, session.task_id);
    session.heartbeat_at = new Date(Math.max(now.getTime(), Date.parse(session.started_at))).toISOString();
    session.worker = workerAfter(session, input.worker) ?? session.worker;
    recordProgress(context, entry, session, input);
    saveSession(store, entry, session);
    const moved = recordStage(context, entry, session);
    if (moved || input.usage) saveTask(store, entry);
    return {};
  },

  finishsession(context, input) {
    const { store } = context;
    if (input.claim && (input.pending || input.park)) {
      throw new ApiError("invalid", "claim: cannot be combined with pending or park, which hold the task.");
    }
    requirePairedAssurance(input);
    const session = requireSession(store, input.session_id);
    if (session.status !== "running") return repeatFinish(store, session, input);

    const entry = requireTask(store, session.task_id);
    recordProgress(context, entry, session, input);
    recordResult(session, input);
    for (const event of input.events ?? []) {
      addEvent(context, entry, {
        ...event,
        identity: event.identity === undefined ? session.identity : event.identity,
      });
    }
    recordStage(context, entry, session);
    endSession(context, entry, session, input.status);

    if (session.request) {
      const { message } = session.request;
      moveTask(context, entry, "parked", clip(message, PARK_REASON_CHARS));
      entry.task.pending = session.request;
      // Not a note: steps act on what notes begin with, and an agent wrote this.
      addEvent(context, entry, { type: "asked", message, identity: session.identity });
    }
    if (input.park) parkWithNote(context, entry, input.park);
    addSessionNotices(context, entry, input);
    announceStatus(context, entry);
    const next_session = input.claim ? handOver(context, entry, session, input.claim) : null;

    store.run(
      "UPDATE sessions SET finish_digest = ?, next_session = ? WHERE id = ?",
      finishDigest(input),
      next_session?.id ?? null,
      session.id,
    );
    saveTask(store, entry);
    return { session, next_session };
  },
};

function recordProgress(context: Context, entry: TaskEntry, session: Session, input: Pick<Finish, "usage" | "data">) {
  if (input.data) session.data = { ...session.data, ...definedOnly(input.data) };
  if (input.usage) recordUsage(context, entry, session, input.usage);
}

/** Over HTTP an undefined value never arrives, so in process it must not erase a key either. */
function definedOnly(data: Session["data"]): Session["data"] {
  return Object.fromEntries(Object.entries(data).filter(([, value]) => value !== undefined));
}

function recordResult(session: Session, input: Finish): void {
  session.notes = input.notes ?? null;
  session.failure_reason = input.failure_reason ?? null;
  session.next = input.next ?? null;
  session.skipped = input.skipped ?? false;
  session.receipts = input.receipts ?? [];
  session.wait_until = input.wait_until ? toUtc(input.wait_until) : null;
  session.request = input.pending ? { ...input.pending, id: input.pending.id ?? randomUUID() } : null;
}

/** A caller that tries again may give its claim a new id and a newer reading of its clock. */
function finishDigest({ claim, ...result }: Finish): string {
  const worker = claim?.worker && { ...claim.worker, clock_ms: undefined };
  return digest({ ...result, claim: claim && { ...claim, id: undefined, worker } });
}

/** Answers a caller whose first reply was lost. Any other finish of an ended session is refused. */
function repeatFinish(store: Store, session: Session, input: Finish): Output<"finishsession"> {
  const first = store.get<{ next_session: string | null }>(
    "SELECT next_session FROM sessions WHERE id = ? AND finish_digest = ?",
    session.id,
    finishDigest(input),
  );
  if (!first) throw notRunning(session);
  return { session, next_session: first.next_session === null ? null : requireSession(store, first.next_session) };
}
