import type { Project } from "../../api/project.js";
import { isPaused } from "../../api/steering.js";
import { call } from "../data/api.js";
import { announce, useAction } from "../ui/action.js";
import { Problem } from "../ui/states.js";

export function PauseSwitch({ project }: { project: Project }) {
  const { id, name, repo_path, simultaneity } = project;
  const paused = isPaused(project);
  const deed = useAction();
  async function flip(): Promise<void> {
    // A project with no slots would stay paused.
    await call("updateproject", { id, quiesced: !paused, ...(simultaneity === 0 && { simultaneity: 1 }) });
    announce(paused ? `Resumed ${id}.` : `Paused ${id}. Steps that are running will finish.`);
  }
  return (
    <div class="entry">
      <div class="grow">
        <a class="clip" href={`#/settings/${id}`}>
          <strong>{name ?? id}</strong>
        </a>
        <p class="hint clip">{repo_path}</p>
        <Problem text={deed.problem} />
      </div>
      <span class={paused ? "tone-warn" : "muted"}>{paused ? "Paused" : "Taking tasks"}</span>
      <button
        type="button"
        class="switch"
        role="switch"
        aria-checked={!paused}
        aria-label={`${id} takes tasks`}
        onClick={() => deed.run(flip)}
      />
    </div>
  );
}
