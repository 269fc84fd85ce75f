import { z } from "zod";
import { messageOf } from "../../system/errors.js";

export const findingSchema = z.object({
  check: z.string(),
  /** `fail` will stop work. `warn` may, or could not be checked. */
  level: z.enum(["ok", "warn", "fail"]),
  message: z.string(),
  fix: z.string().nullable(),
});

export type Finding = z.output<typeof findingSchema>;

export const ok = (check: string, message: string): Finding => ({ check, level: "ok", message, fix: null });
export const warn = (check: string, message: string, fix: string): Finding => ({ check, level: "warn", message, fix });
export const fail = (check: string, message: string, fix: string): Finding => ({ check, level: "fail", message, fix });

/** A finding made from one of Crew's error messages, whose last sentence is the fix. */
export function findingFromError(check: string, text: string, level: Finding["level"] = "fail"): Finding {
  const [, message = text, fix = "Mend that, and run `crew doctor` again."] = /^(.*\.) ([A-Z].*)$/s.exec(text) ?? [];
  return { check, level, message, fix };
}

/** Runs a check and turns an exception into a failed finding, so that it does not hide the other checks. */
export async function runCheck(check: string, work: () => Finding[] | Promise<Finding[]>): Promise<Finding[]> {
  try {
    return await work();
  } catch (error) {
    return [findingFromError(check, messageOf(error))];
  }
}
