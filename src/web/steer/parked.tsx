import { useState } from "preact/hooks";
import type { Card } from "../../api/actions/web.js";
import { useAction } from "../ui/action.js";
import { Form } from "../ui/form.js";
import { Sentence } from "../ui/marks.js";
import { Problem } from "../ui/states.js";
import { retry } from "./moves.js";
import { recover } from "./recover.js";

/** Why a task is parked or cancelled, and the ways to set it going. */
export function Parked({ task }: { task: Omit<Card, "session"> }) {
  const [advice, setAdvice] = useState("");
  const deed = useAction();
  return (
    <Form onSubmit={() => deed.run(() => retry(task.id, { advice }))}>
      <p class="plain message">
        <Sentence text={task.park_reason ?? "It was filed as parked."} />
      </p>
      <textarea
        rows={1}
        maxLength={19_000}
        aria-label="Advice for the next attempt"
        placeholder="Advice for the next attempt (optional)"
        value={advice}
        onInput={(event) => setAdvice(event.currentTarget.value)}
      />
      <Problem text={deed.problem} />
      <div class="buttons">
        <button type="submit" class="button primary" aria-busy={deed.busy}>
          Retry
        </button>
        {task.workflow && (
          <button type="button" class="button" onClick={() => recover(task, advice)}>
            Recover at a step
          </button>
        )}
      </div>
    </Form>
  );
}
