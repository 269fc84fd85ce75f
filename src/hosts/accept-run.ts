import { once } from "node:events";
import { rmSync } from "node:fs";
import type { WaitCode, Waiting } from "../dispatch/decision.js";
import { gatherFacts } from "../dispatch/facts.js";
import { type LaunchResult, wentUnanswered } from "../dispatch/launcher.js";
import { plan } from "../dispatch/plan.js";
import { processLauncher } from "../dispatch/process-launcher.js";
import { clearAbandoned, endLostSession, giveBack } from "../dispatch/recovery.js";
import { sleep } from "../system/clock.js";
import { messageOf } from "../system/errors.js";
import { writeFileAtomic } from "../system/files.js";
import { signalProcess } from "../system/process-table.js";
import { clip } from "../system/text.js";
import type { Crew } from "../task/crew.js";
import { approvalsFile } from "../task/profile.js";
import { retryingApi } from "../worker/lease.js";
import { catalogSchema } from "../workflow/definition.js";
import { placementFor } from "./routing.js";
import { type Run, runId } from "./temporal/sdk.js";

/** The dispatcher sees these waits too, and queues the task again when they are over. The host need not report them. */
const SEEN_BY_DISPATCHER: readonly WaitCode[] = ["running", "blocked", "project_paused", "project_full"];
/** Waits that are soon over, so the host may be offered the run again within seconds. */
const BRIEF: readonly WaitCode[] = ["host_full", "provider_busy", "backoff", "waiting"];
/** A worker that is told to stop ends its agent and saves its work well within this. */
const STOPPING_MS = 60_000;

interface RunOffer {
  run: Run;
  /** This host's name. */
  host: string;
  /** Temporal has been asked to cancel the run. */
  cancelled: AbortSignal;
  /** This host is shutting down. A worker that has started goes on. */
  leaving: AbortSignal;
}

/** Plans again with this host's own providers and disk, claims the task, and waits until its worker has ended. */
export async function acceptRun(crew: Crew, offer: RunOffer): Promise<string> {
  const { run, cancelled, leaving } = offer;
  const launch = await claim(crew, offer).catch(async (error: unknown): Promise<LaunchResult> => {
    // A claim that got no answer may have gone through.
    await giveBackUnanswered(crew, run.task_id);
    return decline(crew, run, { code: "no_host", reason: messageOf(error) });
  });
  if (launch.kind !== "started") return launch.kind === "refused" ? launch.reason : "";
  crew.log.info({ task: run.task_id }, `Took the task up at ${launch.session.step}.`);

  const over = new AbortController();
  const ended = launch.ended().finally(() => over.abort());
  const onCancel = () => stop(crew, launch.session.id, over.signal).catch((error) => crew.log.warn(messageOf(error)));
  if (cancelled.aborted) void onCancel();
  else cancelled.addEventListener("abort", onCancel);
  if (!leaving.aborted)
    await Promise.race([ended, once(AbortSignal.any([leaving]), "abort", { signal: over.signal }).catch(() => {})]);
  if (!over.signal.aborted) return "The host has stopped, and its worker goes on.";
  await clearAbandoned(crew);
  const api = { ...crew.api, ...retryingApi(crew.api, crew.log, leaving) };
  await settleRun({ ...crew, api }, run.task_id, runId(run));
  return "The worker has ended.";
}

/** Providers and limits are this machine's. Workflows and profiles are the board's, so all hosts work alike. */
async function claim(own: Crew, { run, host }: RunOffer): Promise<LaunchResult> {
  const { task_id, after } = run;
  const state = await own.api.call("getdispatchstate", { task_id });
  const project = state.ready_tasks[0]?.project;
  const { catalog, approvals } = await own.api.call("getcatalog", { project });
  const crew = { ...own, catalog: catalogSchema.parse(catalog) };
  if (project && approvals !== null) writeFileAtomic(approvalsFile(own.home, project), approvals);
  else if (project) rmSync(approvalsFile(own.home, project), { force: true });
  // The dispatcher queued the run, so whatever the task waited for has happened.
  const found = await gatherFacts(crew, state, placementFor("joined", state));
  const facts = { ...found, host, stillWaiting: new Set<string>() };
  const [decision] = plan(state, facts, new Date()).decisions;
  if (decision?.after === after && decision.action === "start") {
    const joined = { host, run: runId(run) };
    const host_limit = crew.settings.maxWorkers;
    return processLauncher().launch(crew, { task_id, after, host_limit, joined, ...decision.claim });
  }
  if (decision?.after !== after || decision.action !== "wait")
    return { kind: "refused", reason: "The task has moved on." };
  if (SEEN_BY_DISPATCHER.includes(decision.code)) return { kind: "refused", reason: decision.reason };
  return decline(crew, run, decision.code === "host_full" ? { ...decision, fix: "Raise its --slots." } : decision);
}

async function decline(
  { api, log }: Crew,
  run: Run,
  why: Pick<Waiting, "code" | "reason" | "fix">,
): Promise<LaunchResult> {
  const brief = BRIEF.includes(why.code);
  const [reason, fix] = [clip(why.reason, 2000), why.fix && clip(why.fix, 1000)];
  if (!brief) log.warn({ task: run.task_id }, `Gave the task back: ${reason}`);
  await api.call("declinerun", { ...run, reason, fix, seconds: brief ? 3 : 30 });
  return { kind: "refused", reason };
}

/** Signals a cancelled run's worker, since it may be too stuck to learn from the board that its session is over. */
async function stop({ api }: Crew, session_id: string, over: AbortSignal): Promise<void> {
  const { worker } = (await api.call("getsession", { session_id })).session;
  for (const signal of ["SIGTERM", "SIGKILL"] as const) {
    if (worker && !over.aborted) signalProcess(worker, signal);
    await sleep(STOPPING_MS, over).catch(() => {});
  }
}

/** Called once a worker has exited. Fails the session that it left running, if any. */
async function settleRun(crew: Crew, task_id: string, run: string): Promise<void> {
  const { sessions } = await crew.api.call("gettask", { id: task_id });
  const left = sessions.find(({ status, worker }) => status === "running" && worker?.run === run);
  if (!left) return;
  const failure_reason = `The worker (pid ${left.worker?.pid} on ${left.worker?.host}) is gone.`;
  await endLostSession(crew, left, { status: "failed", failure_reason, notes: failure_reason });
}

/** Ends the task's session if it comes from a claim of this process that the board never answered. */
async function giveBackUnanswered(crew: Crew, task_id: string): Promise<void> {
  const latest = (await crew.api.call("gettask", { id: task_id })).sessions.at(-1);
  if (latest?.status === "running" && wentUnanswered(latest.id)) await giveBack(crew, latest);
}
