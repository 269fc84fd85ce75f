import type { Fact } from "../../api/facts.js";
import type { Outcome, StepContext } from "../../step-kit/context.js";
import { inCheckout } from "../../step-kit/worktree.js";
import { backoff, sleep, wakingDeadline } from "../../system/clock.js";
import { crashPoint } from "../../system/crash-point.js";
import { digest } from "../../system/digest.js";
import type { Environment } from "../../system/environment.js";
import { recall, saveFacts } from "../../task/history.js";

/** Ships the target, which holds the task's commit `landed`. The caller holds the project's publishing lock. */
export type Publisher = (context: StepContext, landed: string) => Promise<Outcome>;

/** What the registry or the deployment has confirmed. */
export type Publication = Fact<"published">;

/** What `deploy` and `post_deploy` are told. */
export function deployVariables({ project, home }: StepContext, commit: string, version?: string): Environment {
  return {
    CREW_COMMIT: commit,
    CREW_PROJECT: project.id,
    CREW_DEPLOY_SLUG: project.deploy_slug ?? "",
    CREW_HOME: home.root,
    ...(version && { CREW_VERSION: version }),
  };
}

/** Records a publication, so that nothing later can repeat it, and runs `post_deploy`: in `cwd` if there is a checkout. */
export async function finishPublication(context: StepContext, published: Publication, cwd?: string): Promise<Outcome> {
  crashPoint("publish:confirmed");
  await saveFacts(context, { published });
  crashPoint("publish:recorded");
  return (await postDeploy(context, published, cwd)) ?? complete(context, published);
}

/** Finishes what is left after a publication that an earlier attempt recorded. */
export async function resumePublication(context: StepContext): Promise<Outcome | undefined> {
  const published = recall(context, "published");
  if (!published) return undefined;
  // A worker that was killed has left its checkout.
  await context.repository.cleanup(context.task.id);
  return recall(context, "post_deployed") ? complete(context, published) : finishPublication(context, published);
}

async function postDeploy(context: StepContext, published: Publication, cwd?: string): Promise<Outcome | null> {
  const { post_deploy } = context.project;
  if (!post_deploy) return null;
  if (!cwd) return inCheckout(context, published.commit, (checkout) => postDeploy(context, published, checkout));
  const result = await context.runTrusted(
    post_deploy,
    cwd,
    deployVariables(context, published.commit, published.version),
  );
  if (!result.ok) {
    const reason = `${published.summary} Then post_deploy failed: ${result.summary}. A retry runs only post_deploy.`;
    return { kind: "parked", reason, notes: result.output };
  }
  crashPoint("publish:post-deploy-ran");
  await saveFacts(context, { post_deployed: true });
  crashPoint("publish:post-deploy-recorded");
  return null;
}

function complete({ record, project }: StepContext, { commit, summary, ...detail }: Publication): Outcome {
  const policy = digest([project.deploy_type, project.deploy_slug, project.deploy, project.provenance_url]);
  record.receipt({ kind: "publish", subject: commit, policy, outcome: "passed", summary, detail });
  record.event("published", summary);
  return { kind: "completed", notes: summary };
}

const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 10_000;

/** Looks again and again, until what it sees is `settled` or `waitMs` have passed. Returns the last thing seen. */
export async function pollUntil<Seen>(
  look: () => Promise<Seen>,
  settled: (seen: Seen) => boolean,
  { waitMs, signal }: { waitMs: number; signal: AbortSignal },
): Promise<Seen> {
  const over = new AbortController();
  const deadline = wakingDeadline(waitMs, () => over.abort());
  try {
    for (let pauses = 0; ; pauses++) {
      // A look that began in time does not count as the last, however long it took.
      const isLast = waitMs === 0 || over.signal.aborted;
      const seen = await look();
      if (isLast || settled(seen)) return seen;
      const pauseMs = backoff(pauses, FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
      await sleep(pauseMs, AbortSignal.any([signal, over.signal])).catch(() => signal.throwIfAborted());
    }
  } finally {
    deadline.cancel();
  }
}
