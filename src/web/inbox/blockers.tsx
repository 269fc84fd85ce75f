import type { Explanation } from "../../api/actions/machine.js";
import type { Card } from "../../api/actions/web.js";
import type { ProviderPause } from "../../api/dispatch-state.js";
import { useExplanations } from "../data/explanations.js";
import { taskLink } from "../data/route.js";
import { Fix } from "../steer/fix.js";
import { ResumeProvider } from "../steer/resume-provider.js";
import { Icon } from "../ui/icon.js";
import { Sentence } from "../ui/marks.js";

/** The waits that only a person can end, each with its heading. */
const HEADINGS: Record<string, string> = {
  no_provider: "No agent can run",
  dirty_checkout: "Uncommitted changes are in the way",
  low_disk: "The disk is nearly full",
  red_target: "The target branch is red",
  project_broken: "A repository cannot be used",
  unknown_workflow: "A workflow is missing",
  unknown_step: "A step is missing",
};

/** These causes hold whole projects, so a sample of each project's tasks finds them. */
const SAMPLE = 50;

interface Group {
  key: string;
  first: Explanation;
  shared: boolean;
}

export function useBlockers(open: readonly Card[]): Group[] {
  const seen = new Map<string, number>();
  const sample = open.filter(({ project, state, status }) => {
    if (status === "running" || status === "blocked") return false;
    seen.set(project, (seen.get(project) ?? 0) + 1);
    return state === "in_progress" || (seen.get(project) ?? 0) <= SAMPLE;
  });
  const explanations = useExplanations(sample.map(({ id }) => id));
  const groups = new Map<string, Group>();
  for (const { id } of sample) {
    const one = explanations.get(id);
    if (!one?.code || !HEADINGS[one.code]) continue;
    const key = `${one.code} ${one.code === "no_provider" ? "" : one.project}`;
    groups.set(key, { key, first: groups.get(key)?.first ?? one, shared: groups.has(key) });
  }
  return [...groups.values()];
}

export function Blocker({ group: { first, shared } }: { group: Group }) {
  return (
    <article class="panel item">
      <header>
        <Icon name="warning" tone="warn" />
        <div class="grow">
          <h3>{HEADINGS[first.code ?? ""]}</h3>
          <p class="muted">
            It holds{" "}
            <a class="link" href={taskLink(first.task_id)} data-nav>
              {first.title}
            </a>
            {shared && ", and others"}
          </p>
        </div>
      </header>
      <div class="stack">
        <p class="plain message">
          <Sentence text={first.reason} />
        </p>
        <Fix text={first.fix} />
      </div>
    </article>
  );
}

export function Login({ pause }: { pause: ProviderPause }) {
  return (
    <article class="panel item">
      <header>
        <Icon name="warning" tone="warn" />
        <h3>The provider {pause.provider} needs you to log in again</h3>
      </header>
      <div class="stack">
        <p class="plain message">{pause.message}</p>
        <ResumeProvider provider={pause.provider} name="I have logged in" />
      </div>
    </article>
  );
}
