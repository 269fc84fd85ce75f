import { useMemo } from "preact/hooks";
import type { Explanation } from "../../api/actions/machine.js";
import type { Card } from "../../api/actions/web.js";
import { isOpen } from "../data/board.js";
import { taskLink } from "../data/route.js";
import { briefCost, fullCost, label, shortId } from "../ui/format.js";
import { Icon } from "../ui/icon.js";
import { Badge, Person, STATUS_TONES, StatusIcon } from "../ui/marks.js";
import { Elapsed, When } from "../ui/time.js";

interface Props {
  task: Card;
  explanation: Explanation | undefined;
  showProject: boolean;
}

/** A scroll or a change draws the whole column again, and most of its cards are as they were. */
export function TaskCard(props: Props) {
  return useMemo(() => <Face {...props} />, [props.task, props.explanation, props.showProject]);
}

function Face({ task, explanation, showProject }: Props) {
  const { id, status, session, priority, step } = task;
  const reason = reasonOf(task, explanation);
  const cost = briefCost(task.cost);
  const over = status === "done" || status === "cancelled";
  const tag =
    step && !over ? <Badge tone={STATUS_TONES[status]}>{step}</Badge> : task.workflow && <Badge>{task.workflow}</Badge>;
  const time = status === "running" && session ? <Elapsed since={session.started_at} /> : <When at={task.updated_at} />;
  return (
    <a class={`card ${status}`} href={taskLink(id)} data-nav>
      <div class="card-line">
        <span class="id">{shortId(id)}</span>
        <span class="clip grow">{showProject && task.project}</span>
        {priority !== "normal" && !over && (
          <Icon name={priority} tone={priority === "high" ? "warn" : "muted"} label={`${label(priority)} priority`} />
        )}
        {cost && (
          <span class="figure" title={fullCost(task.cost)}>
            {cost}
          </span>
        )}
        {!tag && time}
      </div>
      <div class="card-title">
        <StatusIcon status={status} />
        <span>{task.title}</span>
      </div>
      {reason && <p class="card-reason">{reason}</p>}
      {tag && (
        <div class="card-line">
          {tag}
          {session?.identity && !over && <Person name={session.identity} />}
          <span class="grow" />
          {time}
        </div>
      )}
    </a>
  );
}

function reasonOf(task: Card, explanation: Explanation | undefined): string | null | undefined {
  if (task.pending) return task.pending.message.trim().split("\n")[0];
  if (task.status === "parked") return task.park_reason;
  // An explanation lags behind its card, and one of an earlier status would mislead.
  return isOpen(task) && task.status !== "running" && explanation?.status === task.status ? explanation.reason : null;
}
