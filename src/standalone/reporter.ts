import type { TaskState } from "../app/engine.js";
import type { TranscriptEntry } from "../task/transcript.js";
import type { Workflow } from "../workflow/definition.js";
import { eventsOf, type RunEvent, type RunSpan, spansOf } from "./ledger.js";
import { type StepId, stepIdOf } from "./steps.js";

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
