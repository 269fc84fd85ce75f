import { createHash } from "node:crypto";
import { appendFileSync, mkdirSync, readFileSync, renameSync, rmSync, statSync, truncateSync } from "node:fs";
import { lstat, readdir, readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { EVIDENCE_CHUNK_BYTES, LARGEST_EVIDENCE_BYTES } from "../api/actions/hosts.js";
import type { CrewApi, ParsedInput } from "../api/actions.js";
import { ApiError } from "../api/errors.js";
import type { Session } from "../api/session.js";
import type { Home } from "../settings/home.js";
import { codeOf, describeIssues } from "../system/errors.js";
import { clip, shortId } from "../system/text.js";
import { evidenceInHome, transcriptEntrySchema } from "../task/transcript.js";

// The board's handlers for the evidence that hosts send. Nothing is awaited between checking that the session is
// running and writing, so a session that has ended cannot write.

const MOST_SESSIONS = 10_000;

/** How many entries each recent session has sent, so that a repeated call adds none. */
const received = new Map<string, number>();

async function running(api: CrewApi, session_id: string): Promise<Session> {
  const { session } = await api.call("getsession", { session_id });
  if (session.status === "running") return session;
  throw new ApiError("conflict", `The session ${shortId(session_id)} is no longer running: it is ${session.status}.`);
}

export async function appendTranscript(home: Home, api: CrewApi, input: ParsedInput<"appendtranscript">) {
  const { id, task_id, step } = await running(api, input.session_id);
  const own = input.entries.map((entry) => ({ ...entry, task_id, session_id: id, step }));
  const entries = transcriptEntrySchema.array().safeParse(own);
  if (!entries.success) throw new ApiError("invalid", `Invalid entries: ${describeIssues(entries.error)}.`);
  const had = received.get(id) ?? 0;
  const evidence = evidenceInHome(home, task_id);
  for (const entry of entries.data.slice(Math.max(0, had - input.first))) evidence.append(entry);
  received.delete(id);
  received.set(id, Math.max(had, input.first + own.length));
  const [oldest] = received.keys();
  if (oldest && received.size > MOST_SESSIONS) received.delete(oldest);
  return {};
}

export async function listForHost(home: Home, api: CrewApi, { session_id }: ParsedInput<"indexevidence">) {
  const folder = home.evidence((await running(api, session_id)).task_id);
  const { files } = await indexEvidence(folder);
  return { folder, files: [...files].map(([path, sha256]) => ({ path, sha256 })) };
}

export async function readForHost(home: Home, api: CrewApi, { session_id, path, offset }: ParsedInput<"readevidence">) {
  const file = join(home.evidence((await running(api, session_id)).task_id), path);
  const whole = atPath(path, () => readFileSync(file));
  const end = offset + EVIDENCE_CHUNK_BYTES;
  return { content: whole.subarray(offset, end).toString("base64"), more: end < whole.length };
}

export async function putEvidence(home: Home, api: CrewApi, input: ParsedInput<"putevidence">) {
  const { session_id, path, offset, content, more } = input;
  const file = join(home.evidence((await running(api, session_id)).task_id), path);
  const draft = `${file}.${session_id}.tmp`;
  atPath(path, () => {
    if (content === null) return rmSync(file, { force: true });
    if ((statSync(draft, { throwIfNoEntry: false })?.size ?? 0) < offset) {
      throw new ApiError("invalid", `offset: the board lacks the start of ${clip(path, 200)}. Send it again.`);
    }
    mkdirSync(dirname(file), { recursive: true });
    appendFileSync(draft, "");
    truncateSync(draft, offset);
    appendFileSync(draft, Buffer.from(content, "base64"));
    if (!more) renameSync(draft, file);
  });
  return {};
}

/** An impossible path is the caller's fault. Any other failure, such as a full disk, is worth another try. */
function atPath<T>(path: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (!/^(ENOENT|ENOTDIR|EISDIR|EEXIST|ENAMETOOLONG|ERR_FS_EISDIR)$/.test(codeOf(error) ?? "")) throw error;
    throw new ApiError("invalid", `path: "${clip(path, 200)}" is no file of the task's evidence.`);
  }
}

interface EvidenceIndex {
  /** Each file's SHA-256, by its path from the folder. */
  files: Map<string, string>;
  /** The files that are too large to be copied. */
  oversized: string[];
}

/** Lists what a host and the board copy: plain files, except the transcript and drafts. It follows no link. */
export async function indexEvidence(root: string): Promise<EvidenceIndex> {
  const index: EvidenceIndex = { files: new Map(), oversized: [] };
  const folders = [""];
  for (const folder of folders) {
    for (const name of await readdir(join(root, folder)).catch(() => [])) {
      const path = join(folder, name);
      const stats = await lstat(join(root, path)).catch(() => undefined);
      if (stats?.isDirectory()) folders.push(path);
      if (!stats?.isFile() || path === "transcript.jsonl" || name.endsWith(".tmp")) continue;
      if (stats.size > LARGEST_EVIDENCE_BYTES) index.oversized.push(path);
      else index.files.set(path, sha256(await readFile(join(root, path))));
    }
  }
  return index;
}

function sha256(content: Buffer): string {
  return createHash("sha256").update(content).digest("hex");
}
