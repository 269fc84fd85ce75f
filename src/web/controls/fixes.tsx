import { call } from "../data/api.js";
import { announce, useAction } from "../ui/action.js";
import { Button, Empty, Problem } from "../ui/layout.js";
import { Paragraph } from "../ui/marks.js";

/** The command or the change that unblocks a task. */
export function Fix({ text }: { text: string | null }) {
  if (!text) return null;
  return <Paragraph class="muted plain" text={text.includes("`") ? text : text.replace(/\bcrew [a-z].*$/gm, "`$&`")} />;
}

export function ResumeProvider({ provider, name }: { provider: string; name: string }) {
  const action = useAction();
  const resume = () => call("resumeprovider", { provider }).then(() => announce(`Resumed ${provider}.`));
  return (
    <div class="buttons">
      <Button text={name} aria-busy={action.busy} onClick={() => action.run(resume)} />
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
