import { z } from "zod";
import type { Outcome, StepContext } from "../../step-kit/context.js";
import { inCheckout } from "../../step-kit/worktree.js";
import type { Command } from "../../system/command.js";
import { crashPoint } from "../../system/crash-point.js";
import { messageOf } from "../../system/errors.js";
import { clip, parseJson, shortId } from "../../system/text.js";
import { keepFacts, recall, saveFacts } from "../../task/history.js";
import { deployVariables, finishPublication, type Publication, type Publisher, pollUntil } from "./publication.js";

/** Runs `deploy` on the target's tip, and believes only the commit that the deployment itself then reports. */
export const deployArtifact: Publisher = async (context) => {
  const { project, repository, settings } = context;
  const command = project.deploy;
  if (!command) {
    const reason = "The project's deploy_type is artifact, and it has no deploy command. Set deploy, or deploy_type.";
    return { kind: "parked", reason };
  }
  const { commit } = await repository.target({ fetch: true });
  const earlier = recall(context, "deployment");
  if (earlier) {
    // A worker that was killed has left its checkout.
    await repository.cleanup(context.task.id);
    // Another task may have deployed the tip meanwhile, which carries this one's work too.
    const either = [earlier.commit, commit];
    const report = await awaitRollout(context, either, earlier.awaited ? 0 : settings.limits.rolloutMs);
    const running = shownBy(report, either);
    if (running) return finishPublication(context, publicationOf(context, running));
  }
  return inCheckout(context, commit, (cwd) => deploy(context, command, commit, cwd));
};

async function deploy(context: StepContext, command: Command, commit: string, cwd: string): Promise<Outcome> {
  const { settings } = context;
  await saveFacts(context, { deployment: { commit, awaited: false } });
  crashPoint("publish:deploying");
  const { ok, end, summary, output } = await context.runTrusted(command, cwd, deployVariables(context, commit));
  if (!ok) {
    await saveFacts(context, { deployment: null });
    const kind = end.kind === "timed_out" ? "timed_out" : "failed";
    return { kind, reason: `${shortId(commit)} was not deployed: ${summary}.`, notes: output };
  }
  crashPoint("publish:deployed");
  const report = await awaitRollout(context, [commit], settings.limits.rolloutMs);
  if (shownBy(report, [commit])) return finishPublication(context, publicationOf(context, commit), cwd);

  keepFacts(context, { deployment: { commit, awaited: true } });
  const problem = report.kind === "reported" ? `it reports ${shortId(report.commit)}` : report.problem;
  const reason = `The deploy command succeeded, but the deployment does not confirm ${shortId(commit)}: ${problem}.`;
  return { kind: "parked", reason, notes: output };
}

function awaitRollout(context: StepContext, commits: readonly string[], waitMs: number): Promise<DeployedCommit> {
  const settled = (report: DeployedCommit) => shownBy(report, commits) !== undefined;
  return pollUntil(() => readProvenance(context), settled, { waitMs, signal: context.signal });
}

/** Which of `commits` the report names, in full or abbreviated. */
function shownBy(report: DeployedCommit, commits: readonly string[]): string | undefined {
  return report.kind === "reported" ? commits.find((commit) => commit.startsWith(report.commit)) : undefined;
}

function publicationOf({ project }: StepContext, commit: string): Publication {
  const where = project.deploy_slug ? ` to ${project.deploy_slug}` : "";
  return { commit, summary: `Deployed ${shortId(commit)}${where}, and the deployment reports that commit.` };
}

const DEADLINE_MS = 10_000;
const LONGEST_REPLY_BYTES = 64_000;
const FIELDS = ["source_commit", "commit", "sha"];

/** What a deployment says that it runs. */
type DeployedCommit = { kind: "reported"; commit: string } | { kind: "unknown"; problem: string };

const hash = z
  .string()
  .trim()
  .toLowerCase()
  .regex(/^[0-9a-f]{7,64}$/);
const fields = z.record(z.string(), z.unknown()).catch({});

/** Asks the project's `provenance_url` if it has one, and otherwise the board. */
async function readProvenance({ project, api, signal }: StepContext): Promise<DeployedCommit> {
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
  const json = parseJson(reply);
  const top = fields.parse(json);
  const record = { ...top, ...fields.parse(top.provenance) };
  const field = FIELDS.find((name) => name in record);
  return hash.safeParse(field ? record[field] : json).data;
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
