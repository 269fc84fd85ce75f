import { z } from "zod";
import type { StepContext } from "../../step-kit/context.js";
import { messageOf } from "../../system/errors.js";
import { clip } from "../../system/text.js";

const DEADLINE_MS = 10_000;
const LONGEST_REPLY_BYTES = 64_000;
const FIELDS = ["source_commit", "commit", "sha"];

/** What a deployment says that it runs. */
export type DeployedCommit = { kind: "reported"; commit: string } | { kind: "unknown"; problem: string };

const hash = z
  .string()
  .trim()
  .toLowerCase()
  .regex(/^[0-9a-f]{7,64}$/);
const fields = z.record(z.string(), z.unknown()).catch({});

/** Asks the project's `provenance_url` if it has one, and otherwise the board. */
export async function readProvenance({ project, api, signal }: StepContext): Promise<DeployedCommit> {
  if (project.provenance_url) return fetchProvenance(new URL(project.provenance_url), signal);
  const { provenance } = await api.call("getprovenance", { project: project.id });
  if (!provenance) {
    return { kind: "unknown", problem: "it has reported no commit. Have it call setprovenance, or set provenance_url" };
  }
  const commit = hash.safeParse(provenance.source_commit).data;
  return commit ? { kind: "reported", commit } : { kind: "unknown", problem: "the board's provenance is no hash" };
}

/** The hash in a reply: the whole of it, or a field of its JSON. */
export function commitIn(reply: string): string | undefined {
  const plain = hash.safeParse(reply);
  if (plain.success) return plain.data;
  try {
    const json: unknown = JSON.parse(reply);
    const top = fields.parse(json);
    const record = { ...top, ...fields.parse(top.provenance) };
    const field = FIELDS.find((name) => name in record);
    return hash.safeParse(field ? record[field] : json).data;
  } catch {
    return undefined;
  }
}

async function fetchProvenance(url: URL, signal: AbortSignal): Promise<DeployedCommit> {
  // The query and the user's part may hold secrets, so no message shows them.
  const address = `${url.origin}${url.pathname}`;
  const unknown = (what: string): DeployedCommit => ({ kind: "unknown", problem: `${address} ${what}` });
  try {
    const response = await fetch(address + url.search, {
      headers: { "cache-control": "no-cache", ...basicAuthorization(url) },
      signal: AbortSignal.any([signal, AbortSignal.timeout(DEADLINE_MS)]),
    });
    const reply = await readStart(response);
    if (!response.ok) return unknown(`answered ${response.status}`);
    const commit = commitIn(reply);
    return commit ? { kind: "reported", commit } : unknown(`named no commit: ${JSON.stringify(clip(reply, 80))}`);
  } catch (error) {
    signal.throwIfAborted();
    return unknown(`could not be read: ${messageOf((error instanceof Error && error.cause) || error)}`);
  }
}

function basicAuthorization({ username, password }: URL): Record<string, string> {
  if (!username && !password) return {};
  return { authorization: `Basic ${Buffer.from(decodeURIComponent(`${username}:${password}`)).toString("base64")}` };
}

async function readStart({ body }: Response): Promise<string> {
  let bytes = Buffer.alloc(0);
  for await (const chunk of body ?? []) {
    bytes = Buffer.concat([bytes, chunk]);
    if (bytes.length > LONGEST_REPLY_BYTES) break;
  }
  return new TextDecoder().decode(bytes);
}
