import type { PendingRequest } from "../../api/task.js";
import { answerCommands } from "../../app/queries/inactive.js";
import { type Line, paint } from "./output.js";

/** What a person is asked, whole. */
export function describeRequest({ message, digest }: PendingRequest): Line[] {
  return [message.trim(), ...(digest && !message.includes(digest) ? [paint("dim", `digest ${digest}`)] : [])];
}

export function requestWithCommands(taskId: string, request: PendingRequest): Line[] {
  return [...describeRequest(request), "", ...answerCommands(taskId, request).map((command) => paint("cyan", command))];
}
