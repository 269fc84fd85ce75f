import type { ComponentChildren } from "preact";
import type { Task } from "../../api/task.js";
import { useCell } from "../data/cell.js";
import { now } from "../data/live.js";
import { duration, label, relative } from "./format.js";
import { type ColorTone, Icon } from "./icon.js";

export const STATUS_TONES: Record<Task["status"], ColorTone> = {
  queued: "muted",
  blocked: "muted",
  running: "accent",
  waiting: "warn",
  needs_input: "ask",
  parked: "bad",
  cancelled: "muted",
  done: "good",
};

export function StatusIcon({ status }: Pick<Task, "status">) {
  return <Icon name={status} tone={STATUS_TONES[status]} label={label(status)} />;
}

export function Badge({ tone = "muted", children }: { tone?: ColorTone; children: ComponentChildren }) {
  return <span class={`badge clip tone-${tone}`}>{children}</span>;
}

/** Who plays a role. The shipped identities each have a colour. */
export function Person({ name }: { name: string }) {
  return (
    <span class="person">
      <span class="avatar" data-name={name} data-initial={[...name][0]} aria-hidden="true" />
      {label(name)}
    </span>
  );
}

/** One of Crew's own sentences, in which backticks mark a command. */
export function Sentence({ text }: { text: string }) {
  return <>{text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part))}</>;
}

export function When({ at }: { at: string }) {
  useCell(now);
  return (
    <time dateTime={at} title={new Date(at).toLocaleString()}>
      {relative(at, Date.now())}
    </time>
  );
}

export function Elapsed({ since }: { since: string }) {
  useCell(now);
  return <span class="figure">{duration(Date.now() - Date.parse(since))}</span>;
}

/** A `Sentence` that stands alone. */
export function Paragraph(props: { class: string; text: string }) {
  return (
    <p class={props.class}>
      <Sentence text={props.text} />
    </p>
  );
}
