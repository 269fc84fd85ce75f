import { eventsNamed } from "../../api/events.js";
import type { StepContext } from "../../step-kit/context.js";
import type { Outcome } from "../../step-kit/outcome.js";
import { waitForRemote } from "../../step-kit/worktree.js";
import { shortId } from "../../system/text.js";
import { type Arrival, saveFacts, sinceLanding } from "../../task/history.js";
import type { Arrived, BranchStatus } from "../../worktree/branch-delivery.js";
import { type DeliverySession, withDeliverySession } from "./session.js";

/** Whether what was pushed has been merged or turned down. That stands, whatever has become of the worktree since. */
export function findDelivered(context: StepContext): Promise<Arrival | Outcome | undefined> {
  return withDeliverySession(context, async (session) => {
    const { repository, record } = context;
    const said = saidLanded(context);
    if (said) {
      const found = await repository.delivery.confirm(session.delivery, said);
      if (found.kind !== "absent") return recordArrival(session, found);
      record.remark(`The task was said to have landed as ${shortId(said)}, which is not on ${session.target}.`);
    }
    const { forge, delivery } = session;
    if (delivery.base === null) return undefined;
    if (!forge) {
      const found = await repository.delivery.find(delivery);
      return found.kind === "absent" ? undefined : recordArrival(session, found);
    }
    const ref = delivery.pull ?? (await forge.findPull(delivery.branch));
    if (!ref) return undefined;
    if (!delivery.pull) await session.save({ pull: ref });
    const pull = await forge.pull(ref.number);
    if (pull.state === "open") return undefined;
    return pull.state === "merged" ? confirmMerged(session, pull.commit) : parkClosed(session);
  });
}

/** The forge's word is not enough: the commit must be on the target. */
export async function confirmMerged(session: DeliverySession, commit: string): Promise<Arrival | Outcome> {
  const { context, delivery, target } = session;
  const found = await context.repository.delivery.confirm(delivery, commit);
  if (found.kind !== "absent") return recordArrival(session, found);
  const fix = `Once its change is there: crew landed ${shortId(context.task.id)} COMMIT`;
  return {
    kind: "failed",
    reason: `${delivery.pull?.url} was merged as ${shortId(commit)}, which is not on ${target}. ${fix}`,
  };
}

export function parkClosed({ context, delivery }: DeliverySession): Outcome {
  const id = shortId(context.task.id);
  const ways = `Reopen it and: crew retry ${id}. Or give the task up: crew cancel ${id}`;
  return { kind: "parked", reason: `${delivery.pull?.url} was closed without being merged. ${ways}` };
}

async function recordArrival(
  { context, delivery }: DeliverySession,
  found: Arrived | Extract<BranchStatus, { kind: "unreachable" }>,
): Promise<Arrival | Outcome> {
  if (found.kind === "unreachable") return waitForRemote(context, found.reason);
  const { commit, earlier } = found;
  const landed = { commit, changed: true, ...(earlier.length > 0 && { earlier }) };
  // First, since settling forgets where the branch was.
  await saveFacts(context, { landed });
  await context.repository.delivery.settle(context.task.id, delivery, commit);
  return { kind: "arrived", ...landed };
}

function saidLanded({ events, history }: StepContext): string | undefined {
  const since = history.at(-1 - sinceLanding(history).length)?.ended_at ?? "";
  return eventsNamed(events, "saidLanded").findLast(({ created_at }) => created_at > since)?.message;
}
