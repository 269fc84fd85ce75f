import { sendConflictBack } from "../../step-kit/conflicts.js";
import type { StepContext } from "../../step-kit/context.js";
import type { Outcome } from "../../step-kit/outcome.js";
import { type Committed, waitForRemote } from "../../step-kit/worktree.js";
import { crashPoint } from "../../system/crash-point.js";
import { shortId } from "../../system/text.js";
import type { Arrival } from "../../task/history.js";
import { describePull, describeRework, subjectOf } from "./description.js";
import { sendFeedbackBack } from "./feedback.js";
import { actOn, lookAgain, needsRebase, passGates } from "./follow.js";
import { type DeliverySession, withDeliverySession } from "./session.js";
import { pullStatus } from "./status.js";

/** Gets the candidate onto the remote and into a pull request, does what that needs now, and pauses. */
export function deliver(context: StepContext, candidate: Committed): Promise<Arrival | Outcome> {
  return withDeliverySession(context, async (session) => {
    const { forge, delivery } = session;
    const status = forge && delivery.pull && (await pullStatus({ ...context, forge }, delivery, delivery.pull));
    // Asked before the push, so that a missing token or a wrong repository leaves no branch behind.
    const found = forge && !delivery.pull ? await forge.findPull(delivery.branch) : null;
    if (found) session.keep({ pull: found });

    const caught = await context.repository.delivery.catchUp(context.task.id, delivery);
    if (caught.kind === "unreachable") return waitForRemote(context, caught.reason);
    const moved = caught.head !== null && caught.head !== delivery.head;
    // The task's tip may have got there unrecorded: before a crash, or from an agent. It is verified like any other.
    const unverified = caught.kind === "level" && moved && caught.head === candidate.commit;
    if (moved && !unverified) await session.save({ head: caught.head, moved_at: Date.now() });
    const isOver = status?.kind === "merged" || status?.kind === "closed";
    // Checked before any rework. A rework would remove those commits locally, and then merge them in again from the remote.
    if (!isOver && (await context.repository.delivery.holdsDropped({ ...delivery, head: caught.head }))) {
      return needsRebase(session);
    }
    if (caught.kind === "taken") {
      const { head, commit, conflicts } = caught;
      const cause = `Somebody pushed to ${delivery.branch}, and Crew took their commits in.`;
      if (conflicts.length > 0) return sendConflictBack(context, cause, caught);
      context.record.remark(cause);
      const isAboutIt = forge && status?.kind === "feedback" && status.head === head && commit === head;
      return isAboutIt ? sendFeedbackBack(session, forge, candidate, status) : lookAgain(context);
    }

    const pushes = (caught.unpushed || unverified || delivery.base === null) && !isOver;
    const stopped = pushes ? await pushBranch(session, candidate) : undefined;
    if (stopped) return stopped;
    if (!forge) return session.wait(`It waits to be merged into ${session.target}.`);
    await announce(session, forge);
    // Just after a push, the forge may still show the previous head and its CI results.
    if (status && "head" in status && status.head !== session.delivery.head) return session.wait("", status);
    return !status || pushes ? session.wait("") : actOn(session, forge, candidate, status);
  });
}

async function pushBranch(session: DeliverySession, candidate: Committed): Promise<Arrival | Outcome | undefined> {
  const { context, delivery } = session;
  const verified = await passGates(session, candidate);
  if (verified.kind !== "merges") return verified;
  await session.save({ base: verified.base });
  const pushed = await context.repository.delivery.push(context.task.id, verified.tip, delivery.branch);
  if (pushed.kind === "unreachable") return waitForRemote(context, pushed.reason);
  if (pushed.kind === "refused") return { kind: "parked", reason: pushed.reason };
  crashPoint("deliver:pushed");
  await session.save({ head: verified.tip, moved_at: Date.now() });
  context.record.event("pushed", `Pushed ${shortId(verified.tip)} to ${delivery.branch}.`);
  return undefined;
}

/** Opens the pull request, or tells it what came of a rework. */
async function announce(session: DeliverySession, forge: NonNullable<DeliverySession["forge"]>): Promise<void> {
  const { context, target, delivery } = session;
  const { branch, pull, unanswered, head } = delivery;
  if (!pull) {
    const opened = await forge.openPull({ branch, target, title: subjectOf(context), body: describePull(context) });
    crashPoint("deliver:opened");
    await session.save({ pull: opened });
    context.record.event("pull_request", `Opened ${opened.url}`);
  } else if (unanswered) {
    await forge.say(pull.number, unanswered.session, describeRework(context, head === unanswered.head ? null : head));
    await session.save({ unanswered: null });
  }
}
