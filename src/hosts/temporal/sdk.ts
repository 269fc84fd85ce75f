import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import type * as ClientSdk from "@temporalio/client";
import type * as WorkerSdk from "@temporalio/worker";
import { z } from "zod";
import { id } from "../../api/task.js";
import type { Home } from "../../settings/home.js";
import type { TemporalSettings } from "../../settings/hosts.js";
import { CrewError, codeOf, messageOf } from "../../system/errors.js";
import { packagePath } from "../../system/package.js";

/** A run is a standalone activity of this name. */
export const ACTIVITY = "crewRun";

/** All that Temporal is told of a task. The host reads the rest from the board. */
export const runSchema = z.object({ task_id: id, after: id.nullable() });
export type Run = z.output<typeof runSchema>;

/** Temporal keeps one open activity to an id, which is what queues a task at most once. */
export function runId({ task_id, after }: Run): string {
  return `${task_id}:${after ?? "first"}`;
}

export const loadClientSdk = (home: Home): typeof ClientSdk => requireSdk(home, "@temporalio/client");
export const loadWorkerSdk = (home: Home): typeof WorkerSdk => requireSdk(home, "@temporalio/worker");

/** The SDK is no dependency of Crew's. It is looked for in the home, where it outlasts releases, then beside Crew. */
function requireSdk(home: Home, name: string) {
  for (const folder of [home.root, packagePath()]) {
    const require = createRequire(join(folder, "package.json"));
    try {
      require.resolve(name);
    } catch (error) {
      if (codeOf(error) === "MODULE_NOT_FOUND") continue;
      throw error;
    }
    return require(name);
  }
  throw new CrewError(
    `The temporal launcher needs ${name}, which Crew does not install. In ${home.root}, run: npm install --prefix . ${name}@1.28`,
  );
}

/** In the form that both of the SDK's connections take. */
export function connectionOptions(home: Home, { address, apiKeyEnv, tls }: TemporalSettings) {
  const apiKey = apiKeyEnv && process.env[apiKeyEnv]?.trim();
  if (apiKeyEnv && !apiKey) throw new CrewError(`Temporal's API key is missing. Put it in the variable ${apiKeyEnv}.`);
  if (typeof tls !== "object") return { address, apiKey, tls: tls ?? apiKey !== undefined };
  function read(file: string): Buffer {
    try {
      return readFileSync(resolve(home.root, file));
    } catch (error) {
      throw new CrewError(`Cannot use launcher.tls of crew.json: ${messageOf(error)}.`);
    }
  }
  const { caFile, certFile, keyFile, serverName } = tls;
  const clientCertPair = certFile && keyFile ? { crt: read(certFile), key: read(keyFile) } : undefined;
  const serverRootCACertificate = caFile ? read(caFile) : undefined;
  return { address, apiKey, tls: { serverNameOverride: serverName, serverRootCACertificate, clientCertPair } };
}

export function temporalError({ address }: TemporalSettings, error: unknown): CrewError {
  if (error instanceof CrewError) return error;
  const said = messageOf((error instanceof Error && error.cause) || error);
  // The worker's errors are dumps of its native code's, with the words for people inside.
  const cause = (/\bmessage: "([^"]+)"/.exec(said)?.[1] ?? said).replace(/[.\s]+$/, "");
  const fix = /standalone|UNIMPLEMENTED/i.test(cause)
    ? "It takes server 1.31 or later, with activity.enableStandalone set."
    : "Check that it runs, and launcher in crew.json.";
  return new CrewError(`Temporal at ${address} failed: ${cause}. ${fix}`);
}
