import type { ComponentChildren } from "preact";
import type { Task } from "../../api/task.js";
import { editTask, PRIORITY_OPTIONS } from "../controls/task-form.js";
import { cancel, recover } from "../controls/task-state.js";
import { send } from "../data/api.js";
import { cards, isOpen } from "../data/board.js";
import { useCell } from "../data/cell.js";
import { useQuery } from "../data/query.js";
import { taskLink } from "../data/route.js";
import { useAction } from "../ui/action.js";
import { Options } from "../ui/form.js";
import { fullCost, label, shortId } from "../ui/format.js";
import { Icon } from "../ui/icon.js";
import { Button, Collapsible, Facts, Loaded, Page, Problem } from "../ui/layout.js";
import { Markdown } from "../ui/markdown.js";
import { STATUS_TONES, StatusIcon, When } from "../ui/marks.js";
import { Changes } from "./changes.js";
import { Checks } from "./checks.js";
import type { TaskDetail } from "./detail.js";
import { Evidence } from "./evidence.js";
import { PlanTab } from "./plan.js";
import { StatusPanel, Steps } from "./progress.js";
import { Timeline } from "./timeline.js";
import { Transcript } from "./transcript.js";

const TABS = {
  timeline: Timeline,
  transcript: Transcript,
  changes: Changes,
  checks: Checks,
  plan: PlanTab,
  evidence: Evidence,
};

export function TaskPage({ id, tab }: { id: string; tab: string | undefined }) {
  const query = useQuery("gettask", { id });
  const task = query.data?.task;
  const trail = (
    <nav class="trail row muted" aria-label="Breadcrumb">
      <a href="#/board">Board</a>
      <Icon name="chevron" />
      <span class="id">{shortId(id)}</span>
    </nav>
  );
  return (
    <Page title={trail} kind="roomy" tools={task && <Tools task={task} />}>
      <Loaded query={query}>{(detail) => <Body detail={detail} tab={tab} />}</Loaded>
    </Page>
  );
}

function Tools({ task }: { task: Task }) {
  return (
    <>
      {task.workflow && <Button kind="quiet" text="Recover" onClick={() => recover(task)} />}
      {(isOpen(task) || (task.state === "parked" && !task.cancelled_at)) && (
        <Button kind="quiet" text="Cancel" aria-label="Cancel task" onClick={() => cancel(task)} />
      )}
      <Button icon="edit" text="Edit" aria-keyshortcuts="e" onClick={() => editTask(task)} />
    </>
  );
}

function Body({ detail, tab }: { detail: TaskDetail; tab: string | undefined }) {
  const { task } = detail;
  const [current, Tab] = Object.entries(TABS).find(([name]) => name === tab) ?? ["timeline", Timeline];
  return (
    <div class="task">
      <div class="task-top">
        <h1>{task.title}</h1>
        {task.description && <Markdown text={task.description} />}
        {task.acceptance.length > 0 && (
          <div class="prose">
            <h2>Acceptance</h2>
            <ul>
              {task.acceptance.map((criterion) => (
                <li key={criterion}>{criterion}</li>
              ))}
            </ul>
          </div>
        )}
        {task.brief && (
          <Collapsible class="panel" summary={<span class="grow">The brief</span>}>
            <Markdown text={task.brief} />
          </Collapsible>
        )}
        <Steps {...detail} />
        <StatusPanel {...detail} />
      </div>
      <div class="task-tabs">
        <nav class="tabs" aria-label="Task">
          {Object.keys(TABS).map((name, index) => (
            <a
              key={name}
              href={taskLink(task.id, name)}
              aria-current={name === current ? "page" : undefined}
              aria-keyshortcuts={`${index + 1}`}
            >
              {label(name)}
            </a>
          ))}
        </nav>
        <Tab {...detail} />
      </div>
      <Properties {...detail} />
    </div>
  );
}

function Properties({ task, sessions }: TaskDetail) {
  const { lifecycle, status } = task;
  const action = useAction();
  const tokens = sessions.reduce((sum, { usage }) => sum + (usage?.inputTokens ?? 0) + (usage?.outputTokens ?? 0), 0);
  const priority = (
    <select
      aria-label="Priority"
      value={task.priority}
      onInput={({ currentTarget: { value } }) => action.run(() => send("updatetask", { id: task.id, priority: value }))}
    >
      <Options options={PRIORITY_OPTIONS} />
    </select>
  );
  const rows: Record<string, ComponentChildren> = {
    Status: (
      <span class="row">
        <Icon name={status} tone={STATUS_TONES[status]} />
        {label(status)}
      </span>
    ),
    Priority: priority,
    Project: <a href={`#/settings/${task.project}`}>{task.project}</a>,
    Workflow: task.workflow ?? "Triage decides",
    Phase:
      lifecycle &&
      `${label(lifecycle.phase.toLowerCase())}, ${lifecycle.success ? "assured" : lifecycle.status.replaceAll("_", " ")}`,
    Agent: [...new Set(sessions.flatMap(({ usage }) => usage?.model ?? usage?.provider ?? []))].join(", "),
    Cost: label(fullCost(task.cost)),
    Tokens: tokens > 0 && tokens.toLocaleString(),
    Filed: (
      <>
        <When at={task.created_at} />
        {task.filed_by && ` by ${task.filed_by}`}
      </>
    ),
    "Waits for": task.deps.length > 0 && task.deps.map((id) => <Related key={id} id={id} />),
    Reverts: task.reverts && <Related id={task.reverts} />,
  };
  return (
    <aside class="properties" aria-label="Properties">
      <Facts rows={Object.entries(rows).filter(([, value]) => value)} />
      <Problem text={action.problem} />
    </aside>
  );
}

function Related({ id }: { id: string }) {
  const card = useCell(cards)?.get(id);
  return (
    <a class="row" href={taskLink(id)} title={card?.title}>
      {card && <StatusIcon status={card.status} />}
      <span class="clip">{card?.title ?? shortId(id)}</span>
    </a>
  );
}
