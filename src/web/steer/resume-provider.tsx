import { call } from "../data/api.js";
import { announce, useAction } from "../ui/action.js";
import { Problem } from "../ui/states.js";

export function ResumeProvider({ provider, name }: { provider: string; name: string }) {
  const deed = useAction();
  const resume = () => call("resumeprovider", { provider }).then(() => announce(`Resumed ${provider}.`));
  return (
    <div class="buttons">
      <button type="button" class="button" aria-busy={deed.busy} onClick={() => deed.run(resume)}>
        {name}
      </button>
      <Problem text={deed.problem} />
    </div>
  );
}
