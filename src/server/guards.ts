import type { HttpBindings } from "@hono/node-server";
import type { Context, Hono, MiddlewareHandler } from "hono";
import { deleteCookie, getCookie, setCookie } from "hono/cookie";
import { ApiError } from "../api/errors.js";
import { type BrowserKeys, SIGN_IN_SECONDS } from "../board/actions/tokens.js";
import type { Caller } from "../board/context.js";
import type { Board } from "../board/open.js";

export interface Env {
  Bindings: HttpBindings;
  /** `caller` is set on routes that take `requireToken`. */
  Variables: { caller: Caller };
}

/** Adds some routes. The Host and Origin checks already cover them, but each must ask for a token itself. */
export type Routes = (app: Hono<Env>, board: Board) => void;

/** On any port, since a forwarded one need not be the one that the server listens on. */
const LOOPBACK_HOST = /^(localhost|127\.0\.0\.1|\[::1\])(:\d{1,5})?$/;

/** Keeps other sites' pages out. Origin shows one that posts to this port, and Host one whose DNS name points here. */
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

/** On the network port Host cannot be checked, so every request that comes from a browser's page is refused. */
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

// A browser proves itself with two secrets. Cookies know no ports, so every other server on loopback, a task's own
// preview among them, is sent the cookie. The proof is kept in the page's storage, which only this origin can read.
const PROOF_HEADER = "X-Crew-Proof";

/** Named for the port that the browser sees, so that two boards do not sign each other out. */
function cookieName(context: Context<Env>): string {
  return `crew_${/:(\d+)$/.exec(context.req.header("host") ?? "")?.[1] ?? 80}`;
}

export function browserKeys(context: Context<Env>): BrowserKeys | undefined {
  const cookie = getCookie(context, cookieName(context));
  const proof = context.req.header(PROOF_HEADER);
  return cookie && proof ? { cookie, proof } : undefined;
}

export function setSignInCookie(context: Context<Env>, cookie: string): void {
  setCookie(context, cookieName(context), cookie, { httpOnly: true, sameSite: "Strict", maxAge: SIGN_IN_SECONDS });
}

export function clearSignInCookie(context: Context<Env>): void {
  deleteCookie(context, cookieName(context));
}
