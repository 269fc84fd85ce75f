import { stripVTControlCharacters } from "node:util";
import { z } from "zod";
import { normalizeLines } from "../../system/text.js";
import type { Check } from "../forge.js";
import { type Client, unless } from "./client.js";

const STATES: Record<string, Check["state"] | undefined> = {
  success: "passed",
  neutral: "passed",
  skipped: "passed",
  failure: "failed",
  error: "failed",
  timed_out: "failed",
  startup_failure: "failed",
};

const text = z.string().nullish();
const jobSchema = z.object({ id: z.number(), name: text, conclusion: text, html_url: text });
const checkRunSchema = jobSchema.extend({
  app: z.object({ slug: text }).nullable(),
  output: z.object({ title: text, summary: text, text }),
});
const statusSchema = z.object({ context: z.string(), state: z.string(), description: text, target_url: text });

type Job = z.output<typeof jobSchema> & Pick<Check, "summary" | "job">;

/** CI reports in two ways, as check runs and as commit statuses. */
export async function checks(client: Client, ref: string): Promise<Check[]> {
  const runs = (await unless([403], checkRuns(client, ref), null)) ?? (await workflowJobs(client, ref));
  const replaced = ({ id, name, conclusion }: Job) =>
    conclusion === "cancelled" && runs.some((other) => other.name === name && other.id > id);
  const found = runs
    .filter((run) => !replaced(run))
    .map(({ name, conclusion, html_url, summary, job }) => check(name, conclusion, html_url, summary, job));

  // Newest first, with every state that each context has been in.
  const statuses = await client.list("GET /commits/{ref}/statuses", { ref }, statusSchema);
  for (const [index, { context, state, target_url, description }] of statuses.entries()) {
    if (statuses.findIndex((other) => other.context === context) !== index) continue;
    found.push(check(context, state, target_url, description ?? "", null));
  }
  return found;
}

export async function log(client: Client, job_id: number): Promise<string> {
  const asked = client.call("GET /actions/jobs/{job_id}/logs", { job_id }, z.string());
  const whole = await unless([403, 404, 410], asked, "");
  const lines = stripVTControlCharacters(normalizeLines(whole))
    .replace(/^\d{4}-\d\d-\d\dT[\d:.]+Z /gm, "")
    .split("\n");
  // What follows the last error is the runner clearing up.
  const end = lines.findLastIndex((line) => line.startsWith("##[error]"));
  return lines.slice(0, end < 0 ? undefined : end + 1).join("\n");
}

type Text = z.output<typeof text>;

function check(name: Text, state: Text, url: Text, summary: string, job: number | null): Check {
  return { name: name ?? "CI", state: STATES[state ?? ""] ?? "pending", url: url ?? null, summary, job };
}

async function checkRuns(client: Client, ref: string): Promise<Job[]> {
  const runs = await client.list("GET /commits/{ref}/check-runs", { ref }, checkRunSchema);
  return runs.map(({ app, output, ...run }) => ({
    ...run,
    summary: [output.title, output.summary, output.text].filter(Boolean).join("\n"),
    job: app?.slug === "github-actions" ? run.id : null,
  }));
}

/** A fine-grained token cannot be given the Checks permission, and can read the same jobs through Actions. */
async function workflowJobs(client: Client, head_sha: string): Promise<Job[]> {
  const jobs: Job[] = [];
  for (const run of await client.list("GET /actions/runs", { head_sha }, jobSchema)) {
    const own = await client.list("GET /actions/runs/{run_id}/jobs", { run_id: run.id }, jobSchema);
    jobs.push(...own.map((job) => ({ ...job, summary: "", job: job.id })));
    // A run that is not over may have jobs to come.
    if (own.length === 0 || !run.conclusion) jobs.push({ ...run, summary: "", job: null });
  }
  return jobs;
}
