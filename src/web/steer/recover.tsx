import { useState } from "preact/hooks";
import type { Task } from "../../api/task.js";
import { useQuery } from "../data/query.js";
import { useAction } from "../ui/action.js";
import { closeDialog, Dialog, dialog } from "../ui/dialog.js";
import { asOptions, Field, Form } from "../ui/form.js";
import { Problem } from "../ui/states.js";
import { retry } from "./moves.js";

type Recoverable = Pick<Task, "id" | "workflow" | "step" | "status">;

const CONSEQUENCES: Partial<Record<Task["status"], string>> = {
  running: "The running step is stopped, and its work is kept.",
  needs_input: "What the task asks is withdrawn.",
  done: "The task is opened again. What it landed stays landed.",
};

export function recover(task: Recoverable, advice = ""): void {
  dialog.set(<Recover task={task} draft={advice} />);
}

function Recover({ task, draft }: { task: Recoverable; draft: string }) {
  const query = useQuery("listworkflows", {}, { version: "" });
  const steps = query.data?.workflows.find(({ name }) => name === task.workflow)?.steps ?? [];
  const [chosen, choose] = useState(task.step);
  const [advice, setAdvice] = useState(draft);
  const deed = useAction();
  const at = steps.find((step) => step === chosen) ?? steps[0];
  const unknown = query.data && !at ? `There is no workflow called ${task.workflow}. Edit the task first.` : undefined;
  return (
    <Dialog title="Recover at a step">
      <Form onSubmit={() => at && deed.run(() => retry(task.id, { advice, at }).then(closeDialog))}>
        <Field
          label="Step"
          value={at ?? ""}
          onChange={choose}
          options={asOptions(steps)}
          hint={CONSEQUENCES[task.status]}
        />
        <Field label="Advice for the agents" placeholder="Optional" rows={3} value={advice} onChange={setAdvice} />
        <Problem text={deed.problem ?? query.error ?? unknown} />
        <div class="buttons end">
          <button type="submit" class="button primary" disabled={!at} aria-busy={deed.busy}>
            Recover
          </button>
        </div>
      </Form>
    </Dialog>
  );
}
