import { isCurrent } from "../../api/steering.js";
import { useQuery } from "../data/query.js";
import { type Detail, outcomeOf } from "./detail.js";

/** The workflow's steps, each as it last ended. Those beyond where the task stands are still to come, even after rework. */
export function Steps({ task, sessions }: Detail) {
  const workflows = useQuery("listworkflows", {}, { version: task.workflow ?? "" }).data?.workflows;
  const steps = workflows?.find(({ name }) => name === task.workflow)?.steps ?? [];
  const current = sessions.filter((session) => isCurrent(task, session));
  const reached = task.recover_to ? steps.indexOf(task.recover_to) - 1 : steps.indexOf(current.at(-1)?.step ?? "");
  if (steps.length === 0) return null;
  return (
    <ol class="steps" aria-label="Steps">
      {steps.map((step, index) => {
        const session = index <= reached ? current.findLast((one) => one.step === step) : undefined;
        const outcome = session && outcomeOf(session, sessions);
        return (
          <li
            key={step}
            class={outcome ? `tone-${outcome.tone} ${outcome.icon}` : "ahead"}
            aria-current={index === reached && task.state !== "done" ? "step" : undefined}
            title={outcome?.text}
          >
            {step}
            <span class="unseen">: {outcome?.text ?? "not run"}</span>
          </li>
        );
      })}
    </ol>
  );
}
