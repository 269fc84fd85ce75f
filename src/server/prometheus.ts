import { Counter, Gauge, Registry } from "prom-client";
import type { Output } from "../api/actions.js";
import { PAUSE_CAUSES } from "../api/dispatch-state.js";
import { TASK_STATUSES } from "../api/task.js";
import type { TickStats } from "./tick-stats.js";

type Sample = [labels: Record<string, string>, value: number];

const LIVE_STATUSES = TASK_STATUSES.filter((status) => status !== "done" && status !== "cancelled");

/** Prometheus text. Every label's value is a member of an enum, and nothing that a person or an agent wrote. */
export async function renderMetrics(stats: Output<"getstats">, tickStats?: TickStats) {
  const registry = new Registry();
  function add(name: string, help: string, given: number | Sample[]): void {
    const samples: Sample[] = typeof given === "number" ? [[{}, given]] : given;
    const [first] = samples;
    if (!first) return;
    const options = { name: `crew_${name}`, help, labelNames: Object.keys(first[0]), registers: [registry] };
    const metric = name.endsWith("_total") ? new Counter(options) : new Gauge(options);
    for (const [labels, value] of samples) metric.inc(labels, value);
  }
  const bySession = (field: "sessions" | "seconds" | "usd" | "input_tokens" | "output_tokens") =>
    stats.sessions.map((row): Sample => [{ step: row.step, outcome: row.outcome }, row[field]]);
  const tasks = LIVE_STATUSES.map((status): Sample => [{ status }, stats.tasks[status] ?? 0]);
  const pauses = PAUSE_CAUSES.map((cause): Sample => [{ cause }, stats.paused_providers[cause] ?? 0]);

  add("tasks", "Tasks that are neither done nor cancelled.", tasks);
  add("tasks_done_total", "Tasks that have been done.", stats.tasks_done);
  add("sessions_total", "Sessions that have ended.", bySession("sessions"));
  add("session_seconds_total", "Time spent in sessions that have ended.", bySession("seconds"));
  add("spend_usd_total", "Known dollars spent by sessions that have ended.", bySession("usd"));
  add("input_tokens_total", "Tokens read in sessions that have ended.", bySession("input_tokens"));
  add("output_tokens_total", "Tokens written in sessions that have ended.", bySession("output_tokens"));
  add("spend_today_usd", "Known dollars spent since local midnight.", stats.spend_today_usd);
  add("daily_budget_usd", "The config key dailyBudgetUsd.", stats.daily_budget_usd ?? []);
  add("providers_paused", "Providers that are paused.", pauses);
  add("receivers_failing", "Receivers of notices whose last delivery failed.", stats.failing_receivers);
  if (stats.last_polled_at) {
    add("last_tick_timestamp_seconds", "When a tick last ended.", Date.parse(stats.last_polled_at) / 1000);
  }
  if (tickStats) {
    const waits = [...tickStats.waits].map(([reason, count]): Sample => [{ reason }, count]);
    add("tasks_waiting", "Tasks that the latest tick left waiting.", waits);
    add("ticks_total", "Ticks since the daemon started.", tickStats.ticks);
    add("tick_seconds_total", "Time spent in those ticks.", tickStats.seconds);
    add("tick_errors_total", "Errors that single tasks or projects met in those ticks.", tickStats.errors);
    add("last_tick_duration_seconds", "How long the latest tick took.", tickStats.lastSeconds);
  }
  return { text: await registry.metrics(), contentType: registry.contentType };
}
