import { useEffect } from "preact/hooks";
import type { Project } from "../../api/project.js";
import { isPaused } from "../../api/steering.js";
import { NoProject } from "../controls/fixes.js";
import { call, signOut } from "../data/api.js";
import { activity } from "../data/board.js";
import { useCell } from "../data/cell.js";
import { announce, useAction } from "../ui/action.js";
import { Segments } from "../ui/form.js";
import { Button, Page, Problem, Section } from "../ui/layout.js";
import { theme } from "../ui/theme.js";
import { BUDGETS, CAPS, ConfigForm, journeyFields, PROJECT_GROUPS, ProjectForm, TIMING } from "./forms.js";

export function SettingsPage({ project: chosen, part }: { project: string; part: string | undefined }) {
  useEffect(() => {
    if (part === "playtests") document.querySelector<HTMLElement>("[aria-label=Playtests] textarea")?.focus();
  }, [part]);
  const { projects = [], config = {} } = useCell(activity) ?? {};
  const project = projects.find(({ id }) => id === chosen);
  return (
    <Page title="Settings" kind="narrow">
      <nav class="tabs" aria-label="Settings">
        <a href="#/settings" aria-current={project ? undefined : "page"}>
          General
        </a>
        {projects.map(({ id }) => (
          <a key={id} href={`#/settings/${id}`} aria-current={id === chosen ? "page" : undefined}>
            {id}
          </a>
        ))}
      </nav>
      {project ? (
        <div key={project.id}>
          <Section title="Project">
            <div class="panel">
              <PauseSwitch project={project} />
            </div>
          </Section>
          {PROJECT_GROUPS.map((group) => (
            <ProjectForm key={group.title} project={project} {...group} />
          ))}
          <ConfigForm title="Playtests" fields={journeyFields(project.id)} config={config} />
        </div>
      ) : (
        <div key="">
          <Section title="Projects">
            <div class="panel list">
              {projects.length === 0 && <NoProject />}
              {projects.map((one) => (
                <PauseSwitch key={one.id} project={one} />
              ))}
            </div>
          </Section>
          <ConfigForm title="Budgets" fields={BUDGETS} config={config} />
          <ConfigForm title="Caps" fields={CAPS} config={config} />
          <ConfigForm title="Timing" fields={TIMING} config={config} />
          <ThisBrowser />
        </div>
      )}
    </Page>
  );
}

const THEMES: Record<string, string> = { "": "System", light: "Light", dark: "Dark" };

function ThisBrowser() {
  const action = useAction();
  return (
    <Section title="This browser">
      <div class="panel entry">
        <Segments label="Theme" value={useCell(theme)} onChange={(value) => theme.set(value)} options={THEMES} />
        <span class="grow" />
        <Button text="Sign out" onClick={() => action.run(signOut)} />
      </div>
      <Problem text={action.problem} />
    </Section>
  );
}

function PauseSwitch({ project }: { project: Project }) {
  const { id, name, repo_path, simultaneity } = project;
  const paused = isPaused(project);
  const action = useAction();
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
        <Problem text={action.problem} />
      </div>
      <span class={paused ? "tone-warn" : "muted"}>{paused ? "Paused" : "Taking tasks"}</span>
      <button
        type="button"
        class="switch"
        role="switch"
        aria-checked={!paused}
        aria-label={`${id} takes tasks`}
        onClick={() => action.run(flip)}
      />
    </div>
  );
}
