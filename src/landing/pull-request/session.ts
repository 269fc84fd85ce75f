import { type Forge, ForgeError } from "../../forge/forge.js";
import { openForge } from "../../forge/open.js";
import type { StepContext } from "../../step-kit/context.js";
import type { Outcome } from "../../step-kit/outcome.js";
import { digest } from "../../system/digest.js";
import { CrewError } from "../../system/errors.js";
import { type Delivery, deliveryOf } from "../../task/delivery.js";
import { keepFacts, saveFacts } from "../../task/history.js";
import { describeWait, type PullStatus } from "./status.js";

/** A delivery by branch or pull request, as one session reads and updates it. */
export interface DeliverySession {
  context: StepContext;
  /** The target's name on the remote. */
  target: string;
  /** Null where the delivery is a bare branch. */
  forge: Forge | null;
  delivery: Delivery;
  /** Returns once the board has it. */
  save(patch: Partial<Delivery>): Promise<void>;
  /** Stored in the transaction that ends the session, so that it holds only if the outcome does. */
  keep(patch: Partial<Delivery>): void;
  /** Pauses until a tick finds a status that differs from `seen`. */
  wait(status: string, seen?: PullStatus): Outcome;
}

/** Runs `work`. A forge that does not answer becomes a wait that a tick ends, and one that refuses parks the task. */
export async function withDeliverySession<T>(
  context: StepContext,
  work: (session: DeliverySession) => Promise<T>,
): Promise<T | Outcome> {
  const { project, repository } = context;
  const upstream = await repository.delivery.upstream();
  if (!upstream?.followed) {
    const fix = `Give the target branch an upstream, and: crew project set ${project.id} push true`;
    return { kind: "parked", reason: `Delivery "${project.delivery}" needs a remote to push to. ${fix}` };
  }
  let forge: Forge | null = null;
  try {
    if (project.delivery === "pr") forge = await openForge(context, upstream.url);
  } catch (error) {
    if (error instanceof CrewError) return { kind: "parked", reason: error.message };
    throw error;
  }
  const session: DeliverySession = {
    ...{ context, forge, target: upstream.branch },
    delivery: deliveryOf(context.task, context.history),
    async save(patch) {
      session.delivery = { ...session.delivery, ...patch };
      await saveFacts(context, { delivery: session.delivery });
    },
    keep(patch) {
      session.delivery = { ...session.delivery, ...patch };
    },
    wait: (status, seen) => ({
      kind: "waiting",
      reason: describeWait(session.delivery, status),
      for: { kind: "delivery", seen: seen ? digest(seen) : "" },
    }),
  };
  try {
    return await work(session);
  } catch (error) {
    context.signal.throwIfAborted();
    if (!(error instanceof ForgeError)) throw error;
    if (error.status !== undefined) return { kind: "parked", reason: error.message };
    return { kind: "waiting", reason: error.message, for: { kind: "delivery", seen: null } };
  } finally {
    keepFacts(context, { delivery: session.delivery });
  }
}
