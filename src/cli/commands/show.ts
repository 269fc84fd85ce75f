import type { Output } from "../../api/actions.js";
import { latestFact } from "../../api/facts.js";
import { describeLifecycle } from "../../api/lifecycle.js";
import { formatCost } from "../../api/money.js";
import { latestReceipt, type Receipt, type Session } from "../../api/session.js";
import type { Task, TaskEvent } from "../../api/task.js";
import { plural, shortId } from "../../system/text.js";
import type { CommandContext } from "../context.js";
import { findTask } from "../lookup.js";
import { type Line, paint, printJson, say, terminalWidth } from "../output/output.js";
import { requestWithCommands } from "../output/request.js";
import { gistOf, headline, idOf, outcomeOf, statusOf } from "../output/standing.js";
import { fields, indent, table } from "../output/table.js";
import { RECEIPT_SECTIONS, type Section, TASK_SECTIONS } from "../output/task-sections.js";
import { elapsed, moment } from "../output/time.js";

const SHORT_LINES = 15;
const RECEIPT_TONES = { passed: "green", failed: "red", unverified: "yellow" } as const;
/** What the rest of the page has already said, and a gated task's bookkeeping. */
const ROUTINE_EVENTS = /^(created|state_changed|asked|answered|landed)$|^(state|discovery|profile|shape|assurance)\./;

export async function show(
  context: CommandContext,
  given: string,
  options: { full?: boolean; json?: boolean },
): Promise<void> {
  const api = await context.api();
  const record = await findTask(api, given);
  if (options.json) return printJson(record);
  const deps = await Promise.all(record.task.deps.map(async (id) => (await api.call("gettask", { id })).task));
  say(...describeTask(record, deps, options.full === true));
}

export function describeTask({ task, sessions, events }: Output<"gettask">, deps: Task[], full: boolean): Line[] {
  const shorten = (text: string) => (full && text.trim() ? [text.trim()] : firstLines(text));
  const receipts = sessions.flatMap((session) => session.receipts);
  const sections: Section[] = [
    ...Object.values(TASK_SECTIONS).map((section) => section(task, shorten)),
    { title: "Depends on", lines: dependencies(deps) },
    { title: "Steps", lines: steps(sessions) },
    ...reports(sessions, full).map((session) => ({
      title: `Report of ${session.step}, ${moment(session.started_at)}`,
      lines: shorten(session.notes ?? ""),
    })),
    { title: "Receipts", lines: receiptTable(sessions) },
    ...Object.entries(RECEIPT_SECTIONS).flatMap(([kind, section]) => {
      const latest = latestReceipt(receipts, { kind });
      return latest ? section(latest) : [];
    }),
    { title: "Events", lines: timeline(events, full) },
    { title: "Waits for you", lines: task.pending ? requestWithCommands(task.id, task.pending) : [] },
  ];
  const body = sections.flatMap(({ title, lines }) =>
    lines.length > 0 ? ["", paint("bold", title), ...indent(lines)] : [],
  );
  return [headline(task), "", ...summary(task, sessions), ...body];
}

function summary(task: Task, sessions: Session[]): Line[] {
  return fields([
    ["id", task.id],
    ["project", task.project],
    ["workflow", task.workflow ?? "not chosen yet"],
    [
      "lifecycle",
      task.lifecycle && [describeLifecycle(task.lifecycle), task.lifecycle.resumeReason].filter(Boolean).join("\n"),
    ],
    ["plan", latestFact(sessions, "plan") && paint("cyan", `crew plan ${shortId(task.id)}`)],
    ["priority", task.priority],
    ["filed", `${moment(task.created_at)}${task.filed_by ? ` by ${task.filed_by}` : ""}`],
    ["reverts", task.reverts && idOf(task.reverts)],
    ["cost", formatCost(task.cost)],
    ["resumes at", task.recover_to],
    [task.cancelled_at ? "cancelled" : "parked", !task.pending && task.park_reason],
  ]);
}

function dependencies(deps: Task[]): Line[] {
  return inset(deps, [
    { header: "", cell: ({ id }) => idOf(id) },
    { header: "", cell: statusOf },
    { header: "", cell: ({ title }) => title, shrinks: true },
  ]);
}

function steps(sessions: Session[]): Line[] {
  const name = (session: Session) => {
    const attempt = sessions.filter(({ step }) => step === session.step).indexOf(session) + 1;
    return attempt > 1 ? `${session.step} (${attempt})` : session.step;
  };
  return inset(sessions, [
    { header: "STEP", cell: (session) => paint(session.skipped ? "dim" : undefined, name(session)) },
    { header: "RESULT", cell: (session) => outcomeOf(session, sessions) },
    {
      header: "BY",
      cell: ({ identity, provider, skipped }) => (provider && !skipped ? `${identity}/${provider}` : ""),
    },
    { header: "TIME", cell: (session) => (session.skipped ? "" : elapsed(session)), right: true },
    { header: "COST", cell: costOf, right: true },
    { header: "NOTE", cell: (session) => paint("dim", gistOf(session)), shrinks: true },
  ]);
}

function costOf({ usage }: Session): string {
  if (!usage) return "";
  const { costUsd, partial = false, estimated = false, notional } = usage;
  if (notional) return formatCost({ usd: null, notional_usd: costUsd ?? 0, partial: false, estimated });
  return formatCost({ usd: costUsd, notional_usd: 0, partial: partial || costUsd === null, estimated });
}

/** Each step's latest report, or with `full` every attempt's. */
function reports(sessions: Session[], full: boolean): Session[] {
  const told = sessions.filter(({ notes, skipped, request }) => notes && !skipped && notes !== request?.message);
  return full ? told : told.filter((session) => told.findLast(({ step }) => step === session.step) === session);
}

function receiptTable(sessions: Session[]): Line[] {
  const rows = sessions.flatMap(({ step, receipts }) => receipts.map((receipt): [string, Receipt] => [step, receipt]));
  return inset(rows, [
    { header: "STEP", cell: ([step]) => step },
    { header: "KIND", cell: ([, { kind }]) => kind },
    { header: "OUTCOME", cell: ([, { outcome }]) => paint(RECEIPT_TONES[outcome], outcome) },
    { header: "OF", cell: ([, { subject }]) => shortId(subject) },
    { header: "SUMMARY", cell: ([, { summary }]) => paint("dim", summary), shrinks: true },
  ]);
}

function timeline(events: TaskEvent[], full: boolean): Line[] {
  return inset(full ? events : events.filter(({ type }) => !ROUTINE_EVENTS.test(type)), [
    { header: "", cell: ({ created_at }) => paint("dim", moment(created_at)) },
    { header: "", cell: ({ type }) => type },
    { header: "", cell: ({ message }) => message, shrinks: !full },
  ]);
}

const inset: typeof table = (rows, columns) => table(rows, columns, terminalWidth() - 2);

function firstLines(text: string): Line[] {
  const lines = text.trim() === "" ? [] : text.trim().split("\n");
  if (lines.length <= SHORT_LINES + 1) return lines;
  const rest = `… ${plural(lines.length - SHORT_LINES, "more line")}; --full shows all`;
  return [...lines.slice(0, SHORT_LINES), paint("dim", rest)];
}
