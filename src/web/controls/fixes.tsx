import { call } from "../data/api.js";
import { announce, useAction } from "../ui/action.js";
import { Empty, Problem } from "../ui/layout.js";
import { Sentence } from "../ui/marks.js";

/** The command or the change that unblocks a task. */
export function Fix({ text }: { text: string | null }) {
  if (!text) return null;
  return (
    <p class="muted plain">
      <Sentence text={text.includes("`") ? text : text.replace(/\bcrew [a-z].*$/gm, "`$&`")} />
    </p>
  );
}

export function ResumeProvider({ provider, name }: { provider: string; name: string }) {
  const action = useAction();
  const resume = () => call("resumeprovider", { provider }).then(() => announce(`Resumed ${provider}.`));
  return (
    <div class="buttons">
      <button type="button" class="button" aria-busy={action.busy} onClick={() => action.run(resume)}>
        {name}
      </button>
      <Problem text={action.problem} />
    </div>
  );
}

export function NoProject() {
  return (
    <Empty icon="commit" title="Add a repository first">
      <p>Run this inside it. Crew finds its branch, set-up and checks, and it appears here at once.</p>
      <pre>crew project add</pre>
    </Empty>
  );
}
