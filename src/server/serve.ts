import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type Server } from "node:http";
import { resolve } from "node:path";
import { getRequestListener } from "@hono/node-server";
import type { Hono } from "hono";
import type { Board } from "../board/open.js";
import type { ListenSettings } from "../settings/hosts.js";
import { CrewError, codeOf, messageOf } from "../system/errors.js";
import { createApp, createNetworkApp } from "./app.js";
import type { Env } from "./env.js";
import type { TickStats } from "./metrics/tick-stats.js";

export interface BoardServer {
  url: string;
  /** Where it listens for other machines. */
  networkUrl?: string;
  /** Stops listening and ends every connection, event streams too. The board stays open. */
  close(): Promise<void>;
}

interface ServeOptions {
  board: Board;
  port: number;
  /** For /metrics, where the dispatcher runs in this process. */
  tickStats?: TickStats;
  /** `folder` is what its files' paths start from. */
  listen?: ListenSettings & { folder: string };
}

/** Serves a board on loopback and, with `listen`, its API on a second port. Port 0 picks a free one. */
export async function serveBoard({ board, port, tickStats, listen }: ServeOptions): Promise<BoardServer> {
  const fix = 'Choose another with --port (0 picks a free one), or set "port" in crew.json.';
  const local = await open(createServer(listenerOf(createApp(board, tickStats))), "127.0.0.1", port, fix);
  const url = `http://${local.authority}`;
  if (!listen) return { url, close: local.close };
  try {
    const { address, tls, folder } = listen;
    const secure = typeof tls === "object";
    const server = secure ? await secureServer(tls, folder) : createServer();
    server.on("request", listenerOf(createNetworkApp(board, tickStats)));
    const network = await open(server, address, listen.port, 'Change "listen" in crew.json.');
    return {
      url,
      networkUrl: `${secure ? "https" : "http"}://${network.authority}`,
      close: () => local.close().then(network.close),
    };
  } catch (error) {
    await local.close();
    throw error;
  }
}

function listenerOf(app: Hono<Env>) {
  // Left to itself the adapter replaces the global Request and Response, which a program that embeds Crew relies on.
  return getRequestListener(app.fetch, { overrideGlobalObjects: false });
}

async function secureServer(files: { certFile: string; keyFile: string }, folder: string): Promise<Server> {
  const https = await import("node:https");
  try {
    const [cert, key] = [files.certFile, files.keyFile].map((file) => readFileSync(resolve(folder, file)));
    return https.createServer({ cert, key });
  } catch (error) {
    throw new CrewError(`Cannot use listen.tls of crew.json: ${messageOf(error)}. Name a PEM certificate and its key.`);
  }
}

async function open(server: Server, host: string, port: number, fix: string) {
  try {
    await once(server.listen(port, host), "listening");
  } catch (error) {
    const cause =
      codeOf(error) === "EADDRINUSE"
        ? `Port ${port} is already in use, perhaps by another Crew.`
        : `Cannot listen on port ${port}: ${messageOf(error)}.`;
    throw new CrewError(`${cause} ${fix}`);
  }
  const address = server.address();
  return {
    authority: `${host.includes(":") ? `[${host}]` : host}:${typeof address === "object" && address ? address.port : port}`,
    close: () =>
      new Promise<void>((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}
