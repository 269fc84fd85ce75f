import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { EVIDENCE_CHUNK_BYTES, LARGEST_EVIDENCE_BYTES } from "../api/actions/hosts.js";
import type { CrewApi } from "../api/actions.js";
import { isApiError } from "../api/errors.js";
import type { StepContext } from "../step-kit/context.js";
import { messageOf } from "../system/errors.js";
import { writeFileAtomic } from "../system/files.js";
import type { Logger } from "../system/logger.js";
import { listSome } from "../system/text.js";
import type { TranscriptEntry } from "../task/transcript.js";
import { retryingApi } from "../worker/lease.js";
import { indexEvidence } from "./evidence-actions.js";

type Folder = Pick<StepContext, "api" | "sessionId" | "evidenceDir" | "record">;

/** Keeps a host's copy of a task's evidence the same as the board's. */
export class EvidenceSync {
  /** The task's folder on the board's machine. */
  folderOnBoard: string | undefined;
  /** The SHA-256 of each file that the board has, by path. */
  #known = new Map<string, string>();

  async pull({ api, sessionId: session_id, evidenceDir }: Folder): Promise<void> {
    const { files, folder } = await api.call("indexevidence", { session_id });
    this.folderOnBoard = folder;
    this.#known = new Map(files.map(({ path, sha256 }) => [path, sha256]));
    const local = (await indexEvidence(evidenceDir)).files;
    for (const path of local.keys()) if (!this.#known.has(path)) rmSync(join(evidenceDir, path));
    for (const { path, sha256 } of files) {
      if (local.get(path) === sha256) continue;
      const chunks: Buffer[] = [];
      for (let more = true; more; ) {
        const read = await api.call("readevidence", { session_id, path, offset: chunks.length * EVIDENCE_CHUNK_BYTES });
        chunks.push(Buffer.from(read.content, "base64"));
        more = read.more;
      }
      writeFileAtomic(join(evidenceDir, path), Buffer.concat(chunks));
    }
  }

  async push(folder: Folder): Promise<void> {
    const { api, sessionId: session_id, evidenceDir, record } = folder;
    const { files, oversized } = await indexEvidence(evidenceDir);
    for (const path of this.#known.keys()) {
      if (!files.has(path)) await api.call("putevidence", { session_id, path, content: null });
    }
    for (const [path, sha256] of files) if (this.#known.get(path) !== sha256) await upload(folder, path);
    this.#known = files;
    const limit = `${LARGEST_EVIDENCE_BYTES >> 20} MiB`;
    if (oversized.length > 0) record.remark(`Evidence over ${limit} stays on its host: ${listSome(oversized)}.`);
  }
}

async function upload({ api, sessionId: session_id, evidenceDir }: Folder, path: string): Promise<void> {
  const whole = readFileSync(join(evidenceDir, path));
  for (let offset = 0, more = true; more; offset += EVIDENCE_CHUNK_BYTES) {
    const end = offset + EVIDENCE_CHUNK_BYTES;
    more = end < whole.length;
    await api.call("putevidence", { session_id, path, offset, more, content: whole.toString("base64", offset, end) });
  }
}

const DELAY_MS = 1000;
/** Even at six bytes a character, this many of the longest entries fit in a call. */
const ENTRIES_PER_CALL = 32;

/** Sends a host's transcript to the board, in order, within a second of its writing. */
export class TranscriptFeed {
  readonly #waiting: TranscriptEntry[] = [];
  #sent = { session_id: "", count: 0 };
  #sending = Promise.resolve();
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly api: CrewApi,
    private readonly log: Logger,
  ) {}

  add(entry: TranscriptEntry): void {
    this.#waiting.push(entry);
    this.#timer ??= setTimeout(() => this.flush(), DELAY_MS);
  }

  /** Resolves once the board has all that was written. A session's entries are flushed before the next one's begin. */
  flush(): Promise<void> {
    this.stop();
    this.#sending = this.#sending.then(() => this.#send());
    return this.#sending;
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  async #send(): Promise<void> {
    for (let [next] = this.#waiting; next; [next] = this.#waiting) {
      const { session_id } = next;
      const first = this.#sent.session_id === session_id ? this.#sent.count : 0;
      const entries = this.#waiting.splice(0, ENTRIES_PER_CALL);
      this.#sent = { session_id, count: first + entries.length };
      try {
        await retryingApi(this.api, this.log).call("appendtranscript", { session_id, first, entries });
      } catch (error) {
        // The entries are dropped. The host's own transcript has them, and a lost transcript must not fail a step.
        this.#waiting.length = 0;
        if (!isApiError(error, "conflict")) this.log.warn(`The board took no transcript: ${messageOf(error)}`);
      }
    }
  }
}
