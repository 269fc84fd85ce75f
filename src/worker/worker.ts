import { joinedHostOf, type Session } from "../api/session.js";
import type { Outcome } from "../step-kit/outcome.js";
import type { Lock } from "../system/lock.js";
import { Masker } from "../system/masking.js";
import { clip } from "../system/text.js";
import { takeTaskLock } from "../task/lock.js";
import { occupyPremises, type Premises } from "../task/resources.js";
import { evidenceInHome, Transcript } from "../task/transcript.js";
import { leaveTask } from "./cleanup.js";
import type { Crew } from "./crew.js";
import { type Ending, endingOf } from "./ending.js";
import { excuseFullDisk } from "./full-disk.js";
import { type Handover, handOver } from "./handover.js";
import { beatMsOf, isLoss, Lease } from "./lease.js";
import { patientApi } from "./retrying-api.js";
import { performSession, type Sitting } from "./session.js";

export interface WorkerOptions {
  /** Stops the agent and pauses the session, at no cost to the task. */
  signal?: AbortSignal;
  /** A person is performing this one step, and vouches for the work in place of a review. */
  byHand?: boolean;
}

/** Runs a task from a session that has been claimed for this process, step after step, for as long as it can go on. */
export async function runWorker(crew: Crew, claimed: Session, options: WorkerOptions = {}): Promise<void> {
  const task_id = claimed.task_id;
  const masker = new Masker();
  const evidence = evidenceInHome(crew.home, task_id);
  const relay = joinedHostOf(claimed)
    ? new (await import("../hosts/transfer/work-transfer.js")).Relay(crew, task_id)
    : undefined;
  const sinks = [evidence.append, crew.observe ?? [], relay?.transcript.add ?? []].flat();
  let lock: Lock | undefined;
  let premises: Premises | undefined;
  let handover: Handover = { kind: "next", session: claimed };
  try {
    while (handover.kind === "next") {
      const session: Session = handover.session;
      const log = crew.log.child({ task: task_id, session: session.id, step: session.step });
      const lease = new Lease(session, crew.api, masker, log, options.signal, beatMsOf(session, crew.settings.limits));
      try {
        lock ??= await takeTaskLock(crew.home, task_id, lease.signal);
        premises ??= await occupyPremises(crew.home, task_id, masker);
        const transcript = new Transcript({ task_id, session_id: session.id, step: session.step }, masker, sinks);
        const waive = options.byHand ? ["review"] : [];
        const sitting = {
          crew: { ...crew, log },
          lease,
          premises,
          transcript,
          evidenceDir: evidence.folder,
          waive,
          relay,
        };
        handover = await sit(sitting, options);
      } catch (error) {
        if (!lease.lost) throw error;
        return;
      } finally {
        lease.release();
      }
    }
    if (premises && handover.kind !== "stop") await leaveTask(crew, task_id, premises, handover.kind);
    if (premises) await relay?.leave(premises);
  } finally {
    relay?.transcript.stop();
    await premises?.vacate();
    lock?.release();
  }
}

async function sit(sitting: Sitting, { signal, byHand }: WorkerOptions): Promise<Handover> {
  const { crew, lease, premises, transcript, relay } = sitting;
  const { session } = lease;
  crew.log.info(`${session.step} started.`);
  transcript.write({ type: "start", text: [session.identity, session.provider].filter(Boolean).join(" on ") });

  let outcome: Outcome = await excuseFullDisk(sitting, await performSession(sitting));
  if (signal?.aborted && outcome.kind === "failed") outcome = { kind: "waiting", reason: "The worker was stopped." };
  if (relay) outcome = await relay.depart(outcome, sitting);
  const own = endingOf(
    // Masking goes through JSON, which a Date does not survive.
    { ...premises.masker.maskAll(outcome), ...("until" in outcome && { until: outcome.until }) },
    lease.remarks.map((text) => premises.masker.mask(text)),
  );
  const gathered = lease.gathered();
  const whole: Ending = { ...own, ...gathered, data: { ...gathered.data, ...own.data } };
  const ending = relay?.withBoardPaths(whole) ?? whole;
  const end = {
    name: ending.skipped ? "skipped" : ending.status,
    text: "reason" in outcome ? premises.masker.mask(outcome.reason) : "",
  };
  const announce = ({ name, text }: typeof end) => {
    if (!relay) transcript.write({ type: "end", name, text });
    crew.log.info(`${session.step} ${name}.${text && ` ${clip(text, 300)}`}`);
  };
  // The board takes a host's transcript only while the session runs.
  if (relay) transcript.write({ type: "end", ...end });
  await relay?.transcript.flush();
  try {
    const goOn = !byHand && !signal?.aborted;
    const handover = await handOver(crew, patientApi(crew.api, crew.log), session, ending, goOn);
    announce(end);
    return handover;
  } catch (error) {
    if (!isLoss(error, session)) throw error;
    announce({ name: "stopped", text: "The session was ended from outside." });
    return { kind: "lost" };
  }
}
