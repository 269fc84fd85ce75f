import type { TranscriptLine } from "../../api/actions/insight.js";
import { clip, plural } from "../../system/text.js";
import { type Line, oneLine, paint, type Tone } from "./output.js";
import { indent } from "./table.js";
import { moment } from "./time.js";

const RESULT_LINES = 3;
const SHORT_CHARS = 200;
const END_TONES: Record<string, Tone> = { completed: "green", skipped: "dim", failed: "red", timed_out: "red" };

/** An entry for a terminal. Unless `full`, prompts are left out, and tool calls and their results are cut short. */
export function describeEntry({ at, step, type, text, name = "", is_error }: TranscriptLine, full: boolean): Line[] {
  const body = text.trimEnd();
  switch (type) {
    case "start":
      return [[paint("bold", step), paint("dim", `  ${moment(at)}  ${body}`)]];
    case "end":
      return [
        ...indent([[paint(END_TONES[name] ?? "yellow", `${step} ${name.replace("_", " ")}.`), body && ` ${body}`]]),
        "",
      ];
    case "prompt":
      return full ? indent([paint("dim", body.replace(/^/gm, "> "))]) : [];
    case "tool":
      return indent([[paint("cyan", `→ ${name} `), full ? body : clip(oneLine(body), SHORT_CHARS)]]);
    case "tool_result":
      return body === "" ? [] : indent([paint(is_error ? "red" : "dim", full ? body : opening(body))], 4);
    case "command":
      return indent([paint("cyan", `$ ${body}`)]);
    case "output":
      return indent([paint("dim", body)], 4);
    case "notice":
      return indent([paint(is_error ? "red" : "yellow", body)]);
    default:
      return indent([body]);
  }
}

function opening(text: string): string {
  const lines = text.split("\n");
  const rest = lines.length > RESULT_LINES ? [`… ${plural(lines.length - RESULT_LINES, "more line")}`] : [];
  return [...lines.slice(0, RESULT_LINES).map((line) => clip(line, SHORT_CHARS)), ...rest].join("\n");
}
