import type { Context, MiddlewareHandler } from "hono";
import { ApiError } from "../api/errors.js";
import type { Board, Caller } from "../board/open.js";
import { browserKeys } from "./browser-keys.js";
import type { Env } from "./env.js";

/** On any port, since a forwarded one need not be the one that the server listens on. */
const LOOPBACK_HOST = /^(localhost|127\.0\.0\.1|\[::1\])(:\d{1,5})?$/;

/** Keeps web pages out: one that posts to this port shows in Origin, and one whose name points here, in Host. */
export const localOnly: MiddlewareHandler<Env> = async (context, next) => {
  const host = context.req.header("host")?.toLowerCase() ?? "";
  if (!LOOPBACK_HOST.test(host)) {
    throw new ApiError("forbidden", "The Host header must name localhost, 127.0.0.1 or [::1]. Forward a port instead.");
  }
  const origin = context.req.header("origin");
  if (origin !== undefined && origin.toLowerCase() !== `http://${host}`) {
    throw new ApiError("forbidden", "The Origin header names another site, and no other site may use this board.");
  }
  await next();
};

/** On the network the board goes by any name, so it takes nothing that a browser would send for a page. */
export const programsOnly: MiddlewareHandler<Env> = async (context, next) => {
  if (context.req.header("origin") !== undefined || browserKeys(context)) {
    throw new ApiError("forbidden", "This port is for programs with a bearer token. The web board is on loopback.");
  }
  await next();
};

/** The holder of the bearer token, or else whoever signed this browser in. */
export function callerOf(context: Context<Env>, board: Board): Caller | null {
  const secret = /^Bearer +(\S+)$/i.exec(context.req.header("authorization") ?? "")?.[1];
  if (secret !== undefined) return board.authenticate(secret);
  const keys = browserKeys(context);
  return keys ? board.signIns.callerOf(keys) : null;
}

export function requireToken(board: Board): MiddlewareHandler<Env> {
  return async (context, next) => {
    const caller = callerOf(context, board);
    if (!caller) {
      context.header("WWW-Authenticate", "Bearer");
      throw new ApiError(
        "unauthorized",
        'The board knows no such token. Send "Authorization: Bearer <token>" with its home\'s token or one from createtoken.',
      );
    }
    context.set("caller", caller);
    await next();
  };
}
