import { readFile } from "node:fs/promises";
import { extname } from "node:path";
import type { Context } from "hono";
import { ApiError } from "../api/errors.js";
import { packagePath } from "../system/package.js";
import { browserKeys, clearSignInCookie, type Env, type Routes, setSignInCookie } from "./guards.js";

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "font-src 'self'",
  // Evidence comes through the API, and is shown from memory.
  "img-src 'self' data:",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join("; ");

const MEDIA_TYPES: Record<string, string> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".svg": "image/svg+xml",
  ".woff2": "font/woff2",
};

/** The web board's files, which hold no data and so need no token, and signing in and out. */
export const webRoutes: Routes = (app, board) => {
  app.get("/", (context) => sendFile(context, "index.html"));

  app.get("/assets/:name{[\\w-]+\\.\\w+}", (context) => {
    // A file's name holds the hash of its content.
    return sendFile(context, `assets/${context.req.param("name")}`, "max-age=31536000, immutable");
  });

  app.post("/sign-in", (context) => {
    const keys = board.signIns.redeem(context.req.header("X-Crew-Code") ?? "");
    if (!keys) throw new ApiError("unauthorized", "That link has been used, or has expired. Run `crew open` again.");
    setSignInCookie(context, keys.cookie);
    return context.json({ ok: true, proof: keys.proof });
  });

  app.post("/sign-out", (context) => {
    const keys = browserKeys(context);
    if (keys) {
      board.signIns.end(keys);
      clearSignInCookie(context);
    }
    return context.json({ ok: true });
  });
};

async function sendFile(context: Context<Env>, path: string, caching = "no-store"): Promise<Response> {
  const type = MEDIA_TYPES[extname(path)];
  const content = await readFile(packagePath("dist", "web", path)).catch(() => undefined);
  if (!type || !content) {
    throw new ApiError("not_found", `The web board has no ${path}. In a checkout, \`npm run build\` builds it.`);
  }
  context.header("Cache-Control", caching);
  return context.body(new Uint8Array(content), 200, {
    "Content-Type": type,
    "Content-Security-Policy": POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    // With no-referrer, a browser may send "Origin: null" on the page's own calls.
    "Referrer-Policy": "same-origin",
  });
}
