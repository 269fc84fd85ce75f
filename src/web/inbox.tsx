import { useState } from "preact/hooks";
import type { Explanation } from "../api/actions/machine.js";
import type { Card } from "../api/actions/web.js";
import type { ProviderPause } from "../api/dispatch-state.js";
import { Fix, NoProject, ResumeProvider } from "./controls/fixes.js";
import { Request } from "./controls/request.js";
import { fileTask } from "./controls/task-form.js";
import { cancel, Parked } from "./controls/task-state.js";
import { activity, cards, filterCards, isOpen, needsPerson, useProject } from "./data/board.js";
import { useCell } from "./data/cell.js";
import { useExplanations } from "./data/query.js";
import { taskLink } from "./data/route.js";
import { briefCost, label, plural, shortId } from "./ui/format.js";
import { Icon } from "./ui/icon.js";
import { Button, Empty, Page, Section } from "./ui/layout.js";
import { Paragraph, StatusIcon, When } from "./ui/marks.js";

const PAGE = 30;

export function InboxPage() {
  const all = useCell(cards);
  const state = useCell(activity);
  const project = useProject();
  // The oldest first, so that a new one never moves a button from under the pointer.
  const held = filterCards(all, project, needsPerson).sort((a, b) => a.updated_at.localeCompare(b.updated_at));
  const open = filterCards(all, project, isOpen);
  const logins = state?.provider_pauses.filter(({ cause }) => cause === "login") ?? [];
  const blockers = useBlockers(open);
  const obstacles = logins.length + blockers.length;
  return (
    <Page title="Inbox" kind="narrow">
      {obstacles > 0 && (
        <Section title="Holding up the crew">
          {logins.map((pause) => (
            <Login key={pause.provider} pause={pause} />
          ))}
          {blockers.map((group) => (
            <Blocker key={group.key} group={group} />
          ))}
        </Section>
      )}
      <Group title="Questions and approvals" tasks={held.filter(({ pending }) => pending)} />
      <Group title="Parked" tasks={held.filter(({ pending }) => !pending)} />
      {state?.projects.length === 0 && <NoProject />}
      {state?.projects.length !== 0 && held.length + obstacles === 0 && (
        <Empty icon="inbox" title="Nothing waits for you">
          <p>
            {open.length > 0 ? `The crew has ${plural(open.length, "open task")}.` : "The crew has nothing to do."}{" "}
            Questions, approvals and parked tasks come here.
          </p>
          <Button kind="primary" text="File a task" onClick={fileTask} />
        </Empty>
      )}
    </Page>
  );
}

function Group({ title, tasks }: { title: string; tasks: Card[] }) {
  const [shown, show] = useState(PAGE);
  if (tasks.length === 0) return null;
  return (
    <Section title={title} aside={<span class="count">{tasks.length.toLocaleString()}</span>}>
      {tasks.slice(0, shown).map((task) => (
        <Item key={task.id} task={task} />
      ))}
      {tasks.length > shown && <Button text="Show more" onClick={() => show(shown + PAGE)} />}
    </Section>
  );
}

function Item({ task }: { task: Card }) {
  const { id, title, pending, session, step } = task;
  const who = label(session?.identity ?? "crew");
  const asks = pending?.kind === "approval" ? `${who} asks for approval` : `${who} asks`;
  const cost = briefCost(task.cost);
  return (
    <article class="panel item" aria-label={title}>
      <header>
        <StatusIcon status={task.status} />
        <div class="grow">
          <h3>
            <a href={taskLink(id)} data-nav>
              {title}
            </a>
          </h3>
          <p class="meta">
            <span class="id">{shortId(id)}</span>
            <span>{task.project}</span>
            {step && <span>{`${pending ? asks : "Stopped"} at ${step}`}</span>}
            {cost && <span>{cost}</span>}
            <When at={task.updated_at} />
          </p>
        </div>
        <Button kind="quiet" text="Cancel" aria-label="Cancel task" onClick={() => cancel(task)} />
      </header>
      {pending ? <Request key={pending.id} task={task} request={pending} /> : <Parked task={task} />}
    </article>
  );
}

/** The reasons for waiting that only a person can remove, each with its heading. */
const HEADINGS: Record<string, string> = {
  no_provider: "No agent can run",
  dirty_checkout: "Uncommitted changes are in the way",
  low_disk: "The disk is nearly full",
  red_target: "The target branch is red",
  project_broken: "A repository cannot be used",
  unknown_workflow: "A workflow is missing",
  unknown_step: "A step is missing",
};

/** These reasons block whole projects, so asking about a sample of each project's tasks finds them. */
const SAMPLE = 50;

interface BlockerGroup {
  key: string;
  first: Explanation;
  shared: boolean;
}

function useBlockers(open: readonly Card[]): BlockerGroup[] {
  const seen = new Map<string, number>();
  const sample = open.filter(({ project, state, status }) => {
    if (status === "running" || status === "blocked") return false;
    seen.set(project, (seen.get(project) ?? 0) + 1);
    return state === "in_progress" || (seen.get(project) ?? 0) <= SAMPLE;
  });
  const explanations = useExplanations(sample.map(({ id }) => id));
  const groups = new Map<string, BlockerGroup>();
  for (const { id } of sample) {
    const one = explanations.get(id);
    if (!one?.code || !HEADINGS[one.code]) continue;
    const key = `${one.code} ${one.code === "no_provider" ? "" : one.project}`;
    groups.set(key, { key, first: groups.get(key)?.first ?? one, shared: groups.has(key) });
  }
  return [...groups.values()];
}

function Blocker({ group: { first, shared } }: { group: BlockerGroup }) {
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
        <Paragraph class="plain message" text={first.reason} />
        <Fix text={first.fix} />
      </div>
    </article>
  );
}

function Login({ pause }: { pause: ProviderPause }) {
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
