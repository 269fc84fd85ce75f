import type { Routes } from "../env.js";
import { requireToken } from "../guards.js";
import { checkHealth } from "../metrics/health.js";
import type { TickStats } from "../metrics/tick-stats.js";

/** `pulse` is given where the dispatcher runs in the server's process. */
export function monitoringRoutes(tickStats?: TickStats): Routes {
  return (app, board) => {
    const startedAt = Date.now();
    app.get("/healthz", async (context) => {
      const status = await checkHealth(board, startedAt);
      return context.json({ ok: status === "ok", status }, status === "ok" ? 200 : 503);
    });

    app.get("/metrics", requireToken(board), async (context) => {
      const stats = await board.as(context.get("caller")).call("getstats", {});
      const { renderMetrics } = await import("../metrics/prometheus.js");
      const { text, contentType } = await renderMetrics(stats, tickStats);
      return context.body(text, 200, { "Content-Type": contentType });
    });
  };
}
