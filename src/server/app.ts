import { type Context, Hono, type MiddlewareHandler } from "hono";
import { ApiError, ERROR_STATUS } from "../api/errors.js";
import type { Board } from "../board/open.js";
import { messageOf } from "../system/errors.js";
import type { Env, Routes } from "./env.js";
import { localOnly, programsOnly } from "./guards.js";
import type { TickStats } from "./metrics/tick-stats.js";
import { actionRoutes } from "./routes/actions.js";
import { eventRoutes } from "./routes/events.js";
import { monitoringRoutes } from "./routes/monitoring.js";
import { openApiRoutes } from "./routes/openapi.js";
import { webRoutes } from "./routes/web.js";

export function createApp(board: Board, tickStats?: TickStats): Hono<Env> {
  return assemble(board, localOnly, [monitoringRoutes(tickStats), actionRoutes, eventRoutes, openApiRoutes, webRoutes]);
}

/** What other machines reach: the API, and no web board. */
export function createNetworkApp(board: Board, tickStats?: TickStats): Hono<Env> {
  return assemble(board, programsOnly, [monitoringRoutes(tickStats), actionRoutes, eventRoutes]);
}

function assemble(board: Board, guard: MiddlewareHandler<Env>, routes: readonly Routes[]): Hono<Env> {
  const app = new Hono<Env>();
  app.use(async (context, next) => {
    context.header("Cache-Control", "no-store");
    context.header("X-Content-Type-Options", "nosniff");
    await next();
  });
  app.use(guard);
  for (const addRoutes of routes) addRoutes(app, board);
  app.notFound((context) =>
    refuse(context, new ApiError("not_found", "There is nothing here. Actions are at POST /api/<action>.")),
  );
  app.onError((error, context) =>
    refuse(context, error instanceof ApiError ? error : new ApiError("unavailable", messageOf(error))),
  );
  return app;
}

function refuse(context: Context<Env>, { code, message }: ApiError): Response {
  return context.json({ ok: false, error: { code, message } }, ERROR_STATUS[code]);
}
