import type { Project } from "../../api/project.js";
import type { Setting } from "./group.js";

export interface ProjectSetting extends Setting {
  name: keyof Project;
  /** The board judges the result, and its refusal is shown. */
  parse: (text: string) => unknown;
}

const linesOf = (text: string) => text.split("\n").flatMap((line) => line.trim() || []);

function commandOf(line: string): unknown {
  if (/^\{\s*"/.test(line)) return JSON.parse(line);
  return /^"([^"\\]|\\.)*"$/.test(line) && line.includes("\\n") ? JSON.parse(line) : line;
}

const text = { parse: (value: string) => value.trim() || null };
const count = { parse: (value: string) => (/^\d+$/.test(value.trim()) ? Number(value) : value) };
const lines = { parse: linesOf, rows: 2, mono: true };
const commands = { ...lines, parse: (value: string) => linesOf(value).map(commandOf) };
const command = { mono: true, parse: (value: string) => (value.trim() ? commandOf(value.trim()) : null) };
const choice = (names: Record<string, string>) => ({ ...text, options: Object.entries(names) });
const flag = (names: Record<string, string>) => ({
  ...choice(names),
  parse: (value: string) => (value ? value === "true" : null),
});
const yesOrNo = flag({ false: "No", true: "Yes" });

export const PROJECT_GROUPS: { title: string; fields: ProjectSetting[] }[] = [
  {
    title: "Work",
    fields: [
      { ...text, name: "name", label: "Name", placeholder: "Its id" },
      { ...text, name: "repo_path", label: "Repository", hint: "Its folder on the machine that does the work." },
      { ...count, name: "simultaneity", label: "Tasks at a time", hint: "Each has a worktree and an agent." },
      { ...commands, name: "setup", label: "Set-up", hint: "Run in each new worktree. One command on each line." },
      {
        ...commands,
        name: "checks",
        label: "Checks",
        hint: "All must pass before work lands. With none, it lands unverified.",
      },
      { ...lines, name: "env", label: "Variables passed to those commands", hint: "Their names, one on each line." },
    ],
  },
  {
    title: "Landing",
    fields: [
      { ...text, name: "target_branch", label: "Target branch", placeholder: "The default branch" },
      {
        ...choice({ squash: "One commit", merge: "A merge commit", pr: "A pull request", branch: "A branch only" }),
        name: "delivery",
        label: "Delivery",
      },
      { ...flag({ "": "If it has an upstream", true: "Always", false: "Never" }), name: "push", label: "Push" },
      { ...yesOrNo, name: "allow_dirty", label: "Start despite uncommitted changes" },
      { ...yesOrNo, name: "approve_landing", label: "Ask before every landing" },
      {
        ...lines,
        name: "protected_paths",
        label: "Protected paths",
        hint: "A landing that touches one waits for your approval.",
      },
    ],
  },
  {
    title: "Other hosts",
    fields: [
      {
        ...text,
        name: "repo_url",
        label: "Clone address",
        hint: "What each machine clones, under the temporal launcher.",
      },
      { ...text, name: "repo_dir", label: "Folder in the clone", placeholder: "Its top" },
      { ...text, name: "queue", label: "Queue", hint: "The hosts that run its tasks.", placeholder: "crew" },
    ],
  },
  {
    title: "Trying the product",
    fields: [
      { ...command, name: "preview", label: "Preview", hint: "A command that serves it on `$PORT`." },
      {
        ...text,
        name: "qa_url",
        label: "Deployed address",
        hint: "Used where there is no preview.",
        placeholder: "https://",
      },
      {
        ...command,
        name: "qa_install",
        label: "Install",
        hint: "For a product with no page: installs it into `$CREW_QA_DIR`.",
      },
    ],
  },
];
