import type { AgentUsage } from "../agents/executor.js";
import { factOf } from "../api/facts.js";
import type { Session } from "../api/session.js";
import type { TaskState } from "../app/engine.js";
import { digest } from "../system/digest.js";
import { CrewError } from "../system/errors.js";
import type { TranscriptEntry } from "../task/transcript.js";
import { type Catalog, findStep, type Workflow } from "../workflow/definition.js";
import type { SpecKind } from "../workflow/kinds.js";

export const WORKFLOW = "spec";

/** How flags, events and states name the steps, in order. */
export const STEP_IDS = ["architect", "developer", "verify", "reviewer", "archive"] as const;
export type StepId = (typeof STEP_IDS)[number];

const KINDS: Record<StepId, SpecKind> = {
  architect: "architect",
  developer: "develop",
  verify: "verify",
  reviewer: "certify",
  archive: "archive",
};

/** The board's `spec` workflow without its landing, which is the caller's business. */
export function standaloneWorkflow({ workflows }: Catalog): Workflow {
  const workflow = workflows.find(({ name }) => name === WORKFLOW);
  if (!workflow) throw new CrewError(`The ${WORKFLOW} workflow is missing from this installation. Install Crew again.`);
  return { ...workflow, steps: workflow.steps.filter(({ does }) => does !== "lands") };
}

export function stepIdOf(workflow: Workflow, name: string | null | undefined): StepId | null {
  return STEP_IDS.find((id) => KINDS[id] === findStep(workflow, name ?? null)?.kind) ?? null;
}

export function stepNameOf({ steps }: Workflow, id: StepId): string {
  return steps.find(({ kind }) => kind === KINDS[id])?.name ?? id;
}

// Everything here is read off the board, so a run has no second record to disagree with it.

export const RUN_ENDS = ["succeeded", "paused", "blocked", "failed", "cancelled"] as const;
export type RunEnd = (typeof RUN_ENDS)[number];

/** The board events of a run's own life. The message of the first two is the process that owns it. */
export const LIFE_EVENTS = ["started", "resumed", ...RUN_ENDS].map((word) => `workflow_${word}`);

export type StepStatus = "running" | "succeeded" | "skipped" | "rejected" | "paused" | "interrupted" | "failed";

/** One finished attempt at a step, in the terms of OpenTelemetry. */
export interface RunSpan {
  traceId: string;
  spanId: string;
  name: string;
  stepId: StepId | null;
  /** How often the run has come to this step, and which try within that visit this is. Both count from 1. */
  visit: number;
  attempt: number;
  startedAt: string;
  endedAt: string | null;
  status: StepStatus;
  usage?: AgentUsage;
  error?: string;
}

export interface RunEvent {
  sequence: number;
  /** `workflow_<started, resumed or how it ended>`, `step_started` or `step_<its status>`. */
  type: string;
  at: string;
  traceId: string;
  stepId?: StepId | null;
  spanId?: string;
  message?: string;
}

export function traceIdOf({ task }: TaskState): string {
  return digest([task.id, task.created_at]).slice(0, 32);
}

/** A write whose end was never recorded. */
function isInterrupted(session: Session): boolean {
  return session.status !== "running" && factOf(session, "writing") === true;
}

export function spansOf(board: TaskState, workflow: Workflow): RunSpan[] {
  const traceId = traceIdOf(board);
  const spans: RunSpan[] = [];
  for (const session of board.sessions) {
    const { step: name, usage, failure_reason } = session;
    const previous = spans.at(-1);
    const again = previous?.name === name && ["paused", "interrupted", "failed"].includes(previous.status);
    const visits = spans.findLast((span) => span.name === name)?.visit ?? 0;
    spans.push({
      traceId,
      spanId: digest(session.id).slice(0, 16),
      name,
      stepId: stepIdOf(workflow, name),
      visit: again ? visits : visits + 1,
      attempt: again ? previous.attempt + 1 : 1,
      startedAt: session.started_at,
      endedAt: session.ended_at,
      status: statusOf(session),
      ...(usage && {
        usage: { inputTokens: usage.inputTokens, outputTokens: usage.outputTokens, costUsd: usage.costUsd },
      }),
      ...(failure_reason && { error: failure_reason }),
    });
  }
  return spans;
}

/** The run's events in order. Times strictly increase within a task, so an event's number never changes. */
export function eventsOf(board: TaskState, workflow: Workflow): RunEvent[] {
  const traceId = traceIdOf(board);
  const life = board.events
    .filter(({ type }) => LIFE_EVENTS.includes(type))
    .map(({ type, created_at: at, message }) => ({ type, at, ...(/started|resumed/.test(type) ? {} : { message }) }));
  const steps = spansOf(board, workflow).flatMap(({ stepId, spanId, startedAt, endedAt, status }, index) => {
    const message = board.sessions[index]?.notes ?? undefined;
    const ended = endedAt ? [{ type: `step_${status}`, at: endedAt, stepId, spanId, message }] : [];
    return [{ type: "step_started", at: startedAt, stepId, spanId }, ...ended];
  });
  return [...life, ...steps]
    .sort((a, b) => Date.parse(a.at) - Date.parse(b.at))
    .map((event, index) => ({ sequence: index + 1, traceId, ...event }));
}

function statusOf(session: Session): StepStatus {
  if (isInterrupted(session)) return "interrupted";
  if (session.status === "completed") return session.skipped ? "skipped" : "succeeded";
  return session.status === "timed_out" ? "failed" : session.status;
}

export interface RoleEvent {
  role: StepId | null;
  event: Pick<TranscriptEntry, "type" | "text" | "name" | "is_error">;
}

/** They are called in order. What one throws or rejects with is dropped, and affects no step. */
export interface RunObservers {
  /** Each event of this call, once the board has it. */
  onEvent?(event: RunEvent): unknown;
  /** What a role says, and the tools that it calls. */
  onAgentEvent?(event: RoleEvent): unknown;
  /** A line from a check. */
  onVerificationOutput?(text: string): unknown;
  onSpan?(span: RunSpan): unknown;
}

/** Tells the observers what has happened since `before`. */
export class Reporter {
  #told: number;
  #queue = Promise.resolve();

  constructor(
    private readonly observers: RunObservers,
    private readonly workflow: Workflow,
    private readonly read: () => Promise<TaskState>,
    before: TaskState,
  ) {
    this.#told = eventsOf(before, workflow).length;
  }

  hear({ step, type, text, name, is_error }: TranscriptEntry): void {
    const role = stepIdOf(this.workflow, step);
    if (type === "start" || type === "end") void this.catchUp();
    else if (role === "verify") {
      const line = `${type === "command" ? "$ " : ""}${text}\n`;
      this.#enqueue(() => this.observers.onVerificationOutput?.(line));
    } else if (type !== "prompt") {
      this.#enqueue(() => this.observers.onAgentEvent?.({ role, event: { type, text, name, is_error } }));
    }
  }

  /** Resolves once all that the board holds has been told. */
  catchUp(): Promise<void> {
    // If the board cannot be read now, a later call tells what this one missed.
    this.#queue = this.#queue.then(() => this.#tellNews()).catch(() => {});
    return this.#queue;
  }

  async #tellNews(): Promise<void> {
    const board = await this.read();
    const spans = spansOf(board, this.workflow);
    for (const event of eventsOf(board, this.workflow).slice(this.#told)) {
      this.#told = event.sequence;
      safely(() => this.observers.onEvent?.(event));
      const span = event.type !== "step_started" && spans.find(({ spanId }) => spanId === event.spanId);
      if (span) safely(() => this.observers.onSpan?.(span));
    }
  }

  #enqueue(tell: () => unknown): void {
    this.#queue = this.#queue.then(() => safely(tell));
  }
}

function safely(tell: () => unknown): void {
  new Promise((resolve) => resolve(tell())).catch(() => {});
}
