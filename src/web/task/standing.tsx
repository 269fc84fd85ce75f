import type { ComponentChildren } from "preact";
import { stalledAt } from "../../api/steering.js";
import type { Task } from "../../api/task.js";
import { useExplanations } from "../data/explanations.js";
import { Fix } from "../steer/fix.js";
import { park, retry } from "../steer/moves.js";
import { Parked } from "../steer/parked.js";
import { Request } from "../steer/request.js";
import { useAction } from "../ui/action.js";
import { label } from "../ui/format.js";
import { Sentence, STATUS_TONES, StatusIcon } from "../ui/marks.js";
import { Problem } from "../ui/states.js";
import { Elapsed, When } from "../ui/time.js";
import type { Detail } from "./detail.js";

/** Where the task stands now, why, and what a person can do about it. */
export function Standing(detail: Detail) {
  const { task } = detail;
  if (task.state === "done") return null;
  if (task.state !== "parked") return <Open {...detail} />;
  const asks = task.pending?.kind === "approval" ? "Waits for your approval" : "Waits for your answer";
  return (
    <Box status={task.status} heading={task.pending ? asks : label(task.status)}>
      {task.pending ? <Request key={task.pending.id} task={task} request={task.pending} /> : <Parked task={task} />}
    </Box>
  );
}

function Open({ task, sessions }: Detail) {
  const latest = sessions.at(-1);
  const explanation = useExplanations([task.id]).get(task.id);
  const why = explanation?.status === task.status && explanation.code !== "running" ? explanation : undefined;
  const deed = useAction();
  const heading =
    task.status === "running" && latest ? (
      <>
        {label(latest.identity ?? "crew")} is on {latest.step}{" "}
        <span class="muted">
          <Elapsed since={latest.started_at} />
        </span>
      </>
    ) : (
      label(task.status)
    );
  const tools = (
    <>
      {stalledAt(task, latest) && (
        <button type="button" class="button" onClick={() => deed.run(() => retry(task.id))}>
          Retry now
        </button>
      )}
      <button type="button" class="button" onClick={() => deed.run(() => park(task.id))}>
        Park
      </button>
    </>
  );
  return (
    <Box status={task.status} heading={heading} tools={tools}>
      {why && (
        <p class="plain message">
          <Sentence text={why.reason} />{" "}
          {why.until && (
            <>
              The wait ends <When at={why.until} />.
            </>
          )}
        </p>
      )}
      {why && why.code !== "blocked" && <Fix text={why.fix} />}
      <Problem text={deed.problem} />
    </Box>
  );
}

interface BoxProps extends Pick<Task, "status"> {
  heading: ComponentChildren;
  tools?: ComponentChildren;
  children: ComponentChildren;
}

function Box({ status, heading, tools, children }: BoxProps) {
  return (
    <section class={`panel standing edge-${STATUS_TONES[status]}`} aria-label="Where it stands">
      <header>
        <StatusIcon status={status} />
        <h2 class="grow">{heading}</h2>
        {tools}
      </header>
      {children}
    </section>
  );
}
