import type { Conversation } from "../../agents/executor.js";
import type { Session } from "../../api/session.js";
import type { StepContext } from "../../step-kit/context.js";
import { taskDigest } from "../../step-kit/receipts.js";
import { conversationSchema } from "../build/briefing.js";

/**
 * This step's latest conversation among `sessions`, if a short prompt will do to go on with it. One that ended in
 * a failure may be the cause, and one that read another task text would have to hear the whole again.
 */
export function resumable(context: StepContext, sessions: readonly Session[]): Conversation | undefined {
  const { step, agent, task, record } = context;
  record.keep({ task_text: taskDigest(task) });
  const last = sessions.findLast((session) => session.step === step.name && "conversation" in session.data);
  if (!last || last.provider !== agent.provider || last.data.task_text !== taskDigest(task)) return undefined;
  if (last.status === "failed" || last.status === "timed_out") return undefined;
  return conversationSchema.safeParse(last.data.conversation).data;
}
