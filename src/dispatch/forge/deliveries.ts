import type { ReadyTask } from "../../api/dispatch-state.js";
import { stateEvent } from "../../api/events.js";
import { factOf } from "../../api/facts.js";
import type { Session } from "../../api/session.js";
import { type Forge, ForgeError } from "../../forge/forge.js";
import { sharedWorkOf } from "../../hosts/transfer/transferred-work.js";
import { describeWait, pullStatus, type Watch } from "../../landing/pull-request/status.js";
import { digest } from "../../system/digest.js";
import { CrewError } from "../../system/errors.js";
import { type Delivery, withBegunDelivery } from "../../task/delivery.js";
import type { Crew } from "../../worker/crew.js";
import { waitOf } from "../../workflow/waits.js";
import { type DeliveryPoll, deliveryPolls } from "./delivery-polls.js";

type Lookout = Omit<Watch, "forge"> & { forge(): Promise<Forge> };

const OVER: DeliveryPoll = { over: true, reason: "" };

export function awaitsDelivery({ latest_session }: ReadyTask): boolean {
  return waitOf(latest_session)?.kind === "delivery";
}

/** Looks at each waiting delivery, and notes which have news for their step. Returns what kept it from looking. */
export async function lookAtDeliveries(
  { home, api }: Crew,
  lookout: Lookout,
  tasks: readonly ReadyTask[],
): Promise<string[]> {
  const memory = deliveryPolls(home);
  let outage: string | undefined;
  for (const { latest_session: session } of tasks) {
    const wait = waitOf(session);
    if (!session || wait?.kind !== "delivery" || memory.read(session.id)?.over) continue;
    const delivery = factOf(session, "delivery");
    let sighting = OVER;
    try {
      // One outage is enough: asking again for every task would only hold up the tick.
      if (delivery && outage === undefined) sighting = await look(lookout, api, session, delivery, wait.seen);
    } catch (error) {
      if (!(error instanceof CrewError)) throw error;
      // Any other trouble needs a person. The step meets it too, and parks the task with the fix.
      if (error instanceof ForgeError && error.status === undefined) outage = error.message;
    }
    if (outage !== undefined)
      sighting = { over: false, reason: delivery?.pull ? describeWait(delivery, outage) : outage };
    if (digest(sighting) !== digest(memory.read(session.id))) memory.write(session.id, sighting);
  }
  return outage === undefined ? [] : [outage];
}

async function look(
  lookout: Lookout,
  api: Crew["api"],
  session: Session,
  delivery: Delivery,
  seen: string | null,
): Promise<DeliveryPoll> {
  const { repository } = lookout;
  const project = withBegunDelivery(lookout.project, [session]);
  if (project.delivery === "branch") {
    // A host pushed it from another clone, and the branch may be gone by now.
    const work = sharedWorkOf([session]);
    if (work) await repository.shared.fetch(session.task_id, work);
    const found = await repository.delivery.find(delivery);
    if (found.kind === "unreachable") throw new ForgeError(found.reason);
    // This clone may be the only one that saw the branch as it was merged.
    if (work && found.kind === "arrived") {
      await api.call("logevent", { task_id: session.task_id, ...stateEvent("saidLanded", found.commit) });
    }
    return {
      over: found.kind === "arrived" || seen === null,
      reason: describeWait(delivery, "It waits to be merged."),
    };
  }
  if (project.delivery !== "pr") return OVER;
  const forge = await lookout.forge();
  if (!delivery.pull) return forge.findPull(delivery.branch).then(() => OVER);
  const news = await pullStatus({ ...lookout, forge }, delivery, delivery.pull);
  if (seen === null) return OVER;
  if (news.kind === "none") return { over: false, reason: describeWait(delivery, news.status) };
  return { over: digest(news) !== seen, reason: describeWait(delivery, "GitHub has not caught up with its branch.") };
}
