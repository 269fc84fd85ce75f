import type { Session } from "../../api/session.js";
import { sentBack } from "../../api/steering.js";
import type { Task } from "../../api/task.js";
import { shortId } from "../../system/text.js";
import { type Line, oneLine, paint, type Span, type Tone } from "./output.js";

const STATUS_TONES: Record<Task["status"], Tone | undefined> = {
  queued: undefined,
  blocked: "dim",
  running: "blue",
  waiting: "yellow",
  needs_input: "magenta",
  parked: "red",
  cancelled: "dim",
  done: "green",
};

const SESSION_TONES: Record<Session["status"], Tone> = {
  running: "blue",
  completed: "green",
  rejected: "yellow",
  failed: "red",
  timed_out: "red",
  paused: "yellow",
};

export function idOf(id: string): Span {
  return paint("cyan", shortId(id));
}

export function statusOf({ status }: Pick<Task, "status">): Span {
  return paint(STATUS_TONES[status], status.replace("_", " "));
}

/** A task's id, status and title. */
export function headline(task: Pick<Task, "id" | "status" | "title">): Line {
  return [idOf(task.id), "  ", statusOf(task), "  ", paint("bold", oneLine(task.title))];
}

/** How one of a task's `sessions` ended. Only a step that did its work, and sent nothing back, looks like a pass. */
export function outcomeOf(session: Session, sessions: readonly Session[]): Span {
  if (session.skipped) return paint("dim", "skipped");
  if (session.request) return paint("magenta", session.answer ? "answered" : "asks");
  if (sentBack(session, sessions)) return paint("yellow", `sent it to ${session.next}`);
  if (session.status === "completed" && session.receipts.some(({ outcome }) => outcome === "unverified")) {
    return paint("yellow", "completed, unverified");
  }
  return paint(SESSION_TONES[session.status], session.status.replace("_", " "));
}

/** The line of a session's notes that says the most. */
export function gistOf({ answer, failure_reason, notes }: Session): string {
  if (answer) return oneLine(`${answer.by}: ${answer.decision}${answer.text ? `, ${answer.text}` : ""}`);
  const lines = (failure_reason ?? notes ?? "").split("\n");
  return oneLine(lines.find((line) => /[\p{L}\p{N}]/u.test(line) && !/^(#|VERDICT: )/.test(line)) ?? "").trim();
}
