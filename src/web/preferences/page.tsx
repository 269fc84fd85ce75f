import { useEffect } from "preact/hooks";
import { activity } from "../data/board.js";
import { useCell } from "../data/cell.js";
import { signOut } from "../data/session.js";
import { theme } from "../shell/theme.js";
import { NoProject } from "../steer/no-project.js";
import { useAction } from "../ui/action.js";
import { Segments } from "../ui/form.js";
import { Page, Section } from "../ui/page.js";
import { Problem } from "../ui/states.js";
import { BUDGETS, CAPS, journeyFields, TIMING } from "./config-fields.js";
import { ConfigForm } from "./config-form.js";
import { PauseSwitch } from "./pause-switch.js";
import { PROJECT_GROUPS } from "./project-fields.js";
import { ProjectForm } from "./project-form.js";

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

function ThisBrowser() {
  const deed = useAction();
  return (
    <Section title="This browser">
      <div class="panel entry">
        <Segments
          label="Theme"
          value={useCell(theme)}
          onChange={(value) => theme.set(value)}
          options={[
            ["", "System"],
            ["light", "Light"],
            ["dark", "Dark"],
          ]}
        />
        <span class="grow" />
        <button type="button" class="button" onClick={() => deed.run(signOut)}>
          Sign out
        </button>
      </div>
      <Problem text={deed.problem} />
    </Section>
  );
}
