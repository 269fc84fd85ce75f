import type { ComponentChildren } from "preact";
import { send } from "../data/api.js";
import { cards } from "../data/board.js";
import { useCell } from "../data/cell.js";
import { taskLink } from "../data/route.js";
import { PRIORITY_OPTIONS } from "../steer/task-form.js";
import { useAction } from "../ui/action.js";
import { fullCost, label, shortId } from "../ui/format.js";
import { Icon } from "../ui/icon.js";
import { STATUS_TONES, StatusIcon } from "../ui/marks.js";
import { Problem } from "../ui/states.js";
import { When } from "../ui/time.js";
import type { Detail } from "./detail.js";

export function Properties({ task, sessions }: Detail) {
  const { lifecycle, status } = task;
  const deed = useAction();
  const tokens = sessions.reduce((sum, { usage }) => sum + (usage?.inputTokens ?? 0) + (usage?.outputTokens ?? 0), 0);
  const priority = (
    <select
      aria-label="Priority"
      value={task.priority}
      onInput={({ currentTarget: { value } }) => deed.run(() => send("updatetask", { id: task.id, priority: value }))}
    >
      {PRIORITY_OPTIONS.map(([value, name]) => (
        <option key={value} value={value}>
          {name}
        </option>
      ))}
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
      <dl class="facts">
        {Object.entries(rows)
          .filter(([, value]) => value)
          .map(([name, value]) => (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ))}
      </dl>
      <Problem text={deed.problem} />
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
