import { eventsNamed } from "../api/events.js";
import { isCurrent } from "../api/steering.js";
import type { Task } from "../api/task.js";
import { inert } from "../forge/forge.js";
import { repositoryOf } from "../landing/environment.js";
import { derivedId } from "../system/digest.js";
import { shortId } from "../system/text.js";
import { deliveryOf } from "../task/delivery.js";
import { landingsOf } from "../task/history.js";
import type { Tracker } from "./filing.js";
import { issueOf } from "./issue-task.js";

/** Logged once an issue has been told. Its id stands for what was told, so the board is the record of that. */
const TOLD = "issue_told";
const GIT_TIMEOUT_MS = 30_000;

/** Brings each issue and its task into line. Being absent from the list proves nothing, so the issue itself is asked for. */
export async function reconcileIssues(tracker: Tracker): Promise<void> {
  const told = await toldSoFar(tracker);
  for (const task of tracker.tasks.values()) await tracker.apart(reconcile(tracker, task, told));
}

async function reconcile(tracker: Tracker, task: Task, told: ReadonlySet<string>): Promise<void> {
  const { crew, forge, listed } = tracker;
  const issue = issueOf(task);
  const news = newsId(task);
  const owed = news !== undefined && !told.has(news);
  const isOver = task.state === "done" || task.cancelled_at !== null;
  if (!issue || (isOver && !owed)) return;
  const found = listed.some(({ id }) => id === issue.id)
    ? { id: issue.id, open: true }
    : await forge.issue(issue.number);
  // Another id means that the project now has another repository, with an issue of the same number.
  if (!found || (found.id ?? issue.id) !== issue.id) return;
  if (!found.open && !isOver) await cancelUnlessLanded(tracker, task, issue.number);
  if (!owed || (found.open ? !tracker.maySpeak() : !isOver)) return;
  if (found.open) await forge.say(issue.number, news, await describe(tracker, task));
  if (found.open && task.state === "done") await forge.close(issue.number);
  const did = task.state === "done" ? "Closed" : "Commented on";
  const message = found.open ? `${did} issue #${issue.number}.` : `Issue #${issue.number} is closed.`;
  await crew.api.call("logevent", { id: news, task_id: task.id, type: TOLD, message });
}

function newsId({
  id,
  state,
  restarted_at,
  retry_reset_at,
  park_reason,
  pending,
  cancelled_at,
}: Task): string | undefined {
  if (state === "done") return derivedId([id, state, restarted_at]);
  return state === "parked" ? derivedId([id, retry_reset_at, park_reason, pending?.id, cancelled_at]) : undefined;
}

async function toldSoFar({ crew, project }: Tracker): Promise<Set<string>> {
  const told = new Set<string>();
  for (let cursor: string | undefined; ; ) {
    const { events, next_cursor } = await crew.api.call("getevents", {
      project: project.id,
      type: TOLD,
      limit: 500,
      cursor,
    });
    for (const { id } of events) told.add(id);
    if (events.length === 0 || next_cursor === null) return told;
    cursor = next_cursor;
  }
}

/** A merge can close the issue, and Publish and QA must still follow it. */
async function cancelUnlessLanded({ crew, project, forge }: Tracker, { id }: Task, number: number): Promise<void> {
  const { task, sessions, events } = await crew.api.call("gettask", { id });
  const history = sessions.filter((session) => isCurrent(task, session));
  const isLanding = history.at(-1)?.status === "running" && "intents" in (history.at(-1)?.data ?? {});
  if (task.state === "done" || isLanding || landingsOf(history).length > 0) return;
  // Integrate has yet to look at that commit.
  const lookedAt = history.findLast(({ status }) => status !== "running")?.started_at ?? "";
  if (eventsNamed(events, "saidLanded").some(({ created_at }) => created_at > lookedAt)) return;
  const delivery = deliveryOf(task, history);
  const { pull } = delivery;
  if (!pull && delivery.base !== null) {
    const found = await repositoryOf(crew, project, GIT_TIMEOUT_MS).delivery.find(delivery);
    if (found.kind !== "absent") return;
  }
  const state = pull && (await forge.pull(pull.number)).state;
  if (state === "merged") return;
  if (pull && state === "open")
    await forge.say(pull.number, "cancelled", `#${number} was closed, so Crew has stopped work on this.`);
  const message = `Issue #${number} was closed. Reopen it before you retry the task.`;
  await crew.api.call("canceltask", { task_id: id, message });
  crew.log.info({ task: id }, `Cancelled, since issue #${number} was closed.`);
}

async function describe({ crew }: Tracker, task: Task): Promise<string> {
  const name = `Crew's task ${shortId(task.id)}`;
  if (task.state === "done") {
    const { sessions } = await crew.api.call("gettask", { id: task.id });
    const commits = landingsOf(sessions).flatMap(({ commit, changed }) => (changed ? commit : []));
    return `${name} is done. ${commits.length > 0 ? `It landed as ${commits.join(", ")}.` : "It landed no change."}`;
  }
  const why = inert(task.park_reason ?? "No reason was given.", 1000);
  if (task.cancelled_at) return `${name} was cancelled:\n\n${why}`;
  const next = task.pending ? "crew inbox" : `crew retry ${shortId(task.id)}`;
  return `${name} is parked, and needs a person:\n\n${why}\n\nWhoever runs Crew goes on with \`${next}\`.`;
}
