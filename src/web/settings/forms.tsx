import { useState } from "preact/hooks";
import { judgeConfig, type Policy, readPolicy } from "../../api/config.js";
import type { Project } from "../../api/project.js";
import { call, send } from "../data/api.js";
import { syncActivity } from "../data/board.js";
import { announce, useAction } from "../ui/action.js";
import { Field, type FieldProps, Form } from "../ui/form.js";
import { Button, Problem, Section } from "../ui/layout.js";

interface Setting extends Omit<FieldProps, "value" | "onChange"> {
  name: string;
}

interface FieldGroup<Kind extends Setting> {
  title: string;
  fields: readonly Kind[];
}

interface GroupProps<Kind extends Setting> extends FieldGroup<Kind> {
  read: (field: Kind) => string;
  /** Gets only what was edited, so that nobody else's change is undone. */
  save: (edits: [Kind, string][]) => Promise<void>;
}

/** Settings that are saved together. A field follows the board until it is edited. */
function Group<Kind extends Setting>({ title, fields, read, save }: GroupProps<Kind>) {
  const [drafts, setDrafts] = useState<Record<string, string>>({});
  const action = useAction();
  const edits = fields.flatMap((field): [Kind, string][] => {
    const draft = drafts[field.name];
    return draft === undefined || draft === read(field) ? [] : [[field, draft]];
  });
  async function submit(): Promise<void> {
    await save(edits);
    await syncActivity();
    setDrafts({});
    announce("Saved.");
  }
  return (
    <Section title={title}>
      <Form class="panel list settings" onSubmit={() => edits.length > 0 && action.run(submit)}>
        {fields.map((field) => {
          const { label, hint, placeholder, options, rows, mono, name } = field;
          return (
            <Field
              key={name}
              {...{ label, hint, placeholder, options, rows, mono }}
              value={drafts[name] ?? read(field)}
              onChange={(value) => setDrafts((old) => ({ ...old, [name]: value }))}
            />
          );
        })}
        {edits.length > 0 && (
          <div class="entry buttons end">
            <div class="grow">
              <Problem text={action.problem} />
            </div>
            <Button kind="quiet" text="Discard" onClick={() => setDrafts({})} />
            <Button type="submit" kind="primary" text="Save" aria-busy={action.busy} />
          </div>
        )}
      </Form>
    </Section>
  );
}

export function ConfigForm({ config, ...group }: FieldGroup<Setting> & { config: Record<string, string> }) {
  return <Group {...group} read={({ name }) => config[name] ?? ""} save={saveConfig} />;
}

/** Refuses a value that would have no effect, although the board itself would store it. */
async function saveConfig(edits: [Setting, string][]): Promise<void> {
  for (const [{ name, label }, value] of edits) {
    const verdict = judgeConfig(name, value);
    if (verdict.kind !== "good") throw new Error(`Not saved: ${verdict.message.replace(name, `“${label}”`)}`);
  }
  for (const [{ name }, value] of edits) await call("updateconfig", { key: name, value: value.trim() });
}

const DEFAULTS = readPolicy({});

function key(name: keyof Policy, label: string, hint: string): Setting {
  return { name, label, hint, placeholder: DEFAULTS[name] === Infinity ? "No limit" : String(DEFAULTS[name]) };
}

export const BUDGETS = [
  key("dailyBudgetUsd", "Dollars a day", "Once it is spent, tasks wait until midnight."),
  key("taskBudgetUsd", "Dollars a task", "A task that reaches it is parked."),
];

export const CAPS = [
  key("maxConsecutiveFailures", "Failures in a row", "Then the task is parked. 0 turns a cap off."),
  key("maxConsecutiveRejections", "Rejections", "How often work may be sent back."),
  key("maxSessionsPerTask", "Sessions a task", "Ends any loop that the other two miss."),
];

export const TIMING = [
  { ...key("pollSchedule", "Poll schedule", "A cron pattern. A change of the board polls at once."), mono: true },
  key("retryBackoffSeconds", "Seconds before a retry", "It doubles with each failure, to 15 minutes."),
  key("providerPauseSeconds", "Seconds of a provider's pause", "After a usage limit that names no time."),
];

export function journeyFields(project: string): Setting[] {
  return [
    {
      name: `playtest.${project}.journeys`,
      label: "Journeys",
      hint: "Each `## Heading` starts a journey, which every persona tries in turn. Empty turns playtests off.",
      placeholder: "## Buy a hat\nFind a hat, put it in the cart, and check out.",
      rows: 8,
      mono: true,
    },
    { name: `playtest.${project}.max_filings`, label: "Tasks a playtest may file", placeholder: "5" },
  ];
}

export function ProjectForm({ project, ...group }: FieldGroup<ProjectSetting> & { project: Project }) {
  async function save(edits: [ProjectSetting, string][]): Promise<void> {
    const values = Object.fromEntries(edits.map(([{ name, parse }, text]) => [name, parse(text)]));
    await send("updateproject", { id: project.id, ...values });
  }
  return <Group {...group} read={({ name }) => show(project[name])} save={save} />;
}

/** An item on each line. A command that is no single line of shell is shown as JSON, and read back as that. */
function show(value: unknown): string {
  if (Array.isArray(value)) return value.map(show).join("\n");
  if (value === null) return "";
  return typeof value === "string" && !value.includes("\n") ? value : JSON.stringify(value);
}

interface ProjectSetting extends Setting {
  name: keyof Project;
  /** Turns the text into the field's value. The board validates that, and its refusal is shown. */
  parse: (text: string) => unknown;
}

const linesOf = (text: string) => text.split("\n").flatMap((line) => line.trim() || []);

function commandOf(line: string): unknown {
  if (/^\{\s*"/.test(line)) return JSON.parse(line);
  return /^"([^"\\]|\\.)*"$/.test(line) && line.includes("\\n") ? JSON.parse(line) : line;
}

/** A kind of field, as a function that makes one. */
function kind(traits: Omit<ProjectSetting, "name" | "label">) {
  return (name: keyof Project, label: string, hint?: string): ProjectSetting => ({ ...traits, name, label, hint });
}

const text = kind({ parse: (value) => value.trim() || null });
const count = kind({ parse: (value) => (/^\d+$/.test(value.trim()) ? Number(value) : value) });
const lines = kind({ parse: linesOf, rows: 2, mono: true });
const commands = kind({ parse: (value) => linesOf(value).map(commandOf), rows: 2, mono: true });
const command = kind({ parse: (value) => (value.trim() ? commandOf(value.trim()) : null), mono: true });
const parseFlag = (value: string) => (value ? value === "true" : null);
const yesOrNo = kind({ parse: parseFlag, options: Object.entries({ false: "No", true: "Yes" }) });
const DELIVERIES = { squash: "One commit", merge: "A merge commit", pr: "A pull request", branch: "A branch only" };
const PUSHES = { "": "If it has an upstream", true: "Always", false: "Never" };

export const PROJECT_GROUPS: FieldGroup<ProjectSetting>[] = [
  {
    title: "Work",
    fields: [
      { ...text("name", "Name"), placeholder: "Its id" },
      text("repo_path", "Repository", "Its folder on the machine that does the work."),
      count("simultaneity", "Tasks at a time", "Each has a worktree and an agent."),
      commands("setup", "Set-up", "Run in each new worktree. One command on each line."),
      commands("checks", "Checks", "All must pass before work lands. With none, it lands unverified."),
      lines("env", "Variables passed to those commands", "Their names, one on each line."),
    ],
  },
  {
    title: "Landing",
    fields: [
      { ...text("target_branch", "Target branch"), placeholder: "The default branch" },
      {
        ...text(
          "branch_prefix",
          "Branch prefix",
          "A task's branch is this and its id. One that has begun keeps its name.",
        ),
        placeholder: "task/",
        parse: (value) => value.trim() || "task/",
      },
      { ...text("delivery", "Delivery"), options: Object.entries(DELIVERIES) },
      { ...yesOrNo("push", "Push"), options: Object.entries(PUSHES) },
      yesOrNo("allow_dirty", "Start despite uncommitted changes"),
      yesOrNo("approve_landing", "Ask before every landing"),
      lines("protected_paths", "Protected paths", "A landing that touches one waits for your approval."),
    ],
  },
  {
    title: "Other hosts",
    fields: [
      text("repo_url", "Clone address", "What each machine clones, under the temporal launcher."),
      { ...text("repo_dir", "Folder in the clone"), placeholder: "Its top" },
      { ...text("queue", "Queue", "The hosts that run its tasks."), placeholder: "crew" },
    ],
  },
  {
    title: "Trying the product",
    fields: [
      command("preview", "Preview", "A command that serves it on `$PORT`."),
      { ...text("qa_url", "Deployed address", "Used where there is no preview."), placeholder: "https://" },
      command("qa_install", "Install", "For a product with no page: installs it into `$CREW_QA_DIR`."),
    ],
  },
];
