import { examine } from "../../admin/doctor/examine.js";
import { checking, type Finding } from "../../admin/doctor/finding.js";
import { checkService } from "../../admin/doctor/service.js";
import { plural } from "../../system/text.js";
import type { CommandContext } from "../context.js";
import { EXIT, type Line, oneLine, paint, print, printJson } from "../output/output.js";

const TONES = { ok: "green", warn: "yellow", fail: "red" } as const;

export async function doctor({ home }: CommandContext, options: { here?: boolean; json?: boolean }): Promise<number> {
  const here = await examine(home);
  const findings = options.here ? here : [...here, ...(await checking("service", () => checkService(home, here)))];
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
