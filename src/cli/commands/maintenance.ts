import { resolve } from "node:path";
import { backUp, restore as restoreBoard } from "../../admin/backup.js";
import { examine } from "../../admin/doctor/examine.js";
import { type Finding, runCheck } from "../../admin/doctor/finding.js";
import { checkService } from "../../admin/doctor/service.js";
import type { Home } from "../../settings/home.js";
import { CrewError } from "../../system/errors.js";
import { plural, shortId } from "../../system/text.js";
import type { CommandContext } from "../context.js";
import { EXIT, type JsonFlag, type Line, oneLine, paint, print, printJson } from "../output/output.js";

const TONES = { ok: "green", warn: "yellow", fail: "red" } as const;

export async function doctor({ home }: CommandContext, options: { here?: boolean; json?: boolean }): Promise<number> {
  const here = await examine(home);
  const findings = options.here ? here : [...here, ...(await runCheck("service", () => checkService(home, here)))];
  const count = (level: Finding["level"]) => findings.filter((finding) => finding.level === level).length;
  if (options.json) printJson({ ok: count("fail") === 0, findings });
  else print(...lines(findings), "", `${plural(count("fail"), "failure")}, ${plural(count("warn"), "warning")}.`);
  return count("fail") === 0 ? EXIT.success : EXIT.failure;
}

function lines(findings: readonly Finding[]): Line[] {
  const width = Math.max(...findings.map(({ check }) => check.length)) + 2;
  return findings.flatMap(({ check, level, message, fix }): Line[] => {
    const line = [paint(TONES[level], level.padEnd(6)), check.padEnd(width), oneLine(message)];
    return fix ? [line, [" ".repeat(width + 6), paint("cyan", "Fix: "), oneLine(fix)]] : [line];
  });
}

export function backup(context: CommandContext, path: string | undefined, { json }: JsonFlag): void {
  const file = backUp(ownBoard(context), path);
  if (json) printJson({ file });
  else print(file);
}

export async function restore(context: CommandContext, file: string, { json }: JsonFlag): Promise<void> {
  const restored = await restoreBoard(ownBoard(context), resolve(file));
  if (json) return printJson(restored);
  const section = (heading: string, tasks: readonly { id: string; title: string; reason?: string }[]) => {
    const rows = tasks.map(
      ({ id, title, reason }) => `  ${shortId(id)}  ${oneLine(title)}${reason ? `: ${reason}` : ""}`,
    );
    if (rows.length > 0) print("", heading, ...rows);
  };
  print(`Restored ${file}.${restored.replaced ? ` The board that it replaced is in ${restored.replaced}.` : ""}`);
  section("Parked, since their work may have landed already. Retry or cancel each:", restored.parked);
  section("Stopped, with their work saved:", restored.stopped);
  section("Filed after the backup, and so no longer on the board:", restored.dropped);
}

function ownBoard({ home, remoteUrl }: CommandContext): Home {
  if (remoteUrl === undefined) return home;
  throw new CrewError(`This home works on the board at ${remoteUrl}. Run this on the machine that holds that board.`);
}
