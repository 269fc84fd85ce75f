import type { Answer, Session } from "../../api/session.js";
import type { PendingRequest } from "../../api/task.js";
import type { StepContext } from "../../step-kit/context.js";
import type { Outcome } from "../../step-kit/outcome.js";
import { clipMiddle } from "../../system/text.js";

/** What the gated steps put to a person. */
export type Topic = "decision" | "budget" | "profile" | "drift" | "plan" | "observations";

export type Answered = Session & { answer: Answer };

/** The topic opens the request's id, so that an answer to one thing can never pass for an answer to another. */
export function ask(
  { sessionId }: Pick<StepContext, "sessionId">,
  topic: Topic,
  request: Pick<PendingRequest, "message" | "options" | "digest" | "cancels">,
): Outcome {
  const kind = topic === "plan" ? "approval" : "question";
  const message = clipMiddle(request.message, 18_000);
  return { kind: "asking", request: { ...request, id: `${topic}:${sessionId}`, kind, message } };
}

/** The sessions on which a person has answered, oldest first. Only an operator's token can write an answer. */
export function answered(history: readonly Session[], topic: Topic, digest?: string): Answered[] {
  return history.filter(
    (session): session is Answered =>
      session.answer !== null &&
      session.request?.id.startsWith(`${topic}:`) === true &&
      (digest === undefined || session.request.digest === digest),
  );
}
