// The events that code reads back as state. All others are only shown to people.
// The web board uses this file, so nothing here may need Node or zod.
import type { TaskEvent } from "./task.js";

interface StateEvent {
  type: string;
  /** The words that its message begins with. Such a note counts the same whoever logged it. */
  prefix?: string;
  /** The form of a message that is data. Any other message is prose. */
  data?: RegExp;
  /** It counts until the task is reopened, unless it is marked as lasting for the whole task. */
  lifetime?: "task";
}

const PROCESS = /^\{.*\}$/s;

const STATE_EVENTS = {
  /** A person's advice to the agents. */
  advice: { type: "note", prefix: "advice: ", lifetime: "task" },
  /** Crew has told a person that an agent will get their advice. */
  adviceOwed: { type: "advice_owed" },
  /** A person has taken over the worktree. What changes in it afterwards is their work. */
  takeover: { type: "takeover" },
  /** A person has sent the task to a step. */
  recovered: { type: "recovered" },
  /** A person or a tick has found the commit that landed the task's pushed branch. */
  saidLanded: { type: "said_landed", data: /^[0-9a-f]{7,64}$/ },
  /** The gated workflow has assured the work. The board takes it only together with the receipt. */
  assured: { type: "assure.completed" },
  /** A person has asked for a step of a standalone run to be done again. */
  invalidated: { type: "invalidated" },
  /** A standalone run has started or resumed. The message is the process that owns it, as JSON. */
  runStarted: { type: "workflow_started", data: PROCESS },
  runResumed: { type: "workflow_resumed", data: PROCESS },
  baselineRequested: { type: "note", prefix: "baseline: requested" },
  baselineCaptured: { type: "note", prefix: "baseline: captured" },
  baselineNone: { type: "note", prefix: "baseline: none" },
  visualPass: { type: "note", prefix: "visual_verdict: PASS" },
  visualFail: { type: "note", prefix: "visual_verdict: FAIL" },
} satisfies Record<string, StateEvent>;

type EventName = keyof typeof STATE_EVENTS;
type Logged = Pick<TaskEvent, "type" | "message">;

const declared = (name: EventName): StateEvent => STATE_EVENTS[name];

/** The type and message to log. */
export function stateEvent(name: EventName, text = ""): Logged {
  const { type, prefix = "" } = declared(name);
  return { type, message: [prefix.trimEnd(), text].filter(Boolean).join(" ") };
}

export function isEvent({ type, message }: Logged, name: EventName): boolean {
  const { prefix = "", data, ...wanted } = declared(name);
  // "PASSABLE" begins with "PASS", and is another word.
  const runsOn = /\w$/.test(prefix) && /^\w/.test(message.slice(prefix.length));
  return type === wanted.type && message.startsWith(prefix) && !runsOn && (!data || data.test(message));
}

/** Whether the event tells of the landing of this commit. */
export function isLandingEvent({ type, message }: Logged, commit: string): boolean {
  return type === "landed" && message.includes(commit.slice(0, 7));
}

/** Those of `events` that have one of these names, oldest first. */
export function eventsNamed<T extends Logged>(events: readonly T[], ...names: EventName[]): T[] {
  return events.filter((event) => names.some((name) => isEvent(event, name)));
}

/** The messages of the events with this name, without their prefix. */
export function textsOf(events: readonly Logged[], name: EventName): string[] {
  return eventsNamed(events, name).map(({ message }) => message.slice(declared(name).prefix?.length));
}

/** Whether the event still counts after the task has been reopened. */
export function outlastsRun(event: Logged): boolean {
  return Object.values<StateEvent>(STATE_EVENTS).some(
    ({ type, prefix = "", lifetime }) => lifetime === "task" && event.type === type && event.message.startsWith(prefix),
  );
}
