import { formatDuration, localDay } from "../../system/clock.js";

/** The largest unit alone: `5m`, `3d`. */
export function age(time: string): string {
  return largestUnit(Date.now() - Date.parse(time));
}

export function clockTime(time: string): string {
  return new Date(time).toTimeString().slice(0, 8);
}

/** A local time, with its day unless that is today. */
export function formatTime(time: string): string {
  const day = localDay(new Date(time));
  return day === localDay(new Date()) ? clockTime(time) : `${day} ${clockTime(time).slice(0, 5)}`;
}

/** `14:05:00 (in 3m)`. */
export function upcoming(time: string): string {
  return `${formatTime(time)} (in ${largestUnit(Date.parse(time) - Date.now())})`;
}

export function elapsed({ started_at, ended_at }: { started_at: string; ended_at: string | null }): string {
  return formatDuration((ended_at ? Date.parse(ended_at) : Date.now()) - Date.parse(started_at));
}

function largestUnit(ms: number): string {
  return formatDuration(Math.max(ms, 1000)).replace(/ .*/, "");
}
