/** Git reads trailers only from the last paragraph, so this one joins any that are there. */
export function withTrailer(message: string, taskId: string): string {
  const text =
    message
      .replace(/\r\n?/g, "\n")
      .replace(/\nCrew-Task:.*/gi, "")
      .trim() || `Land task ${taskId}`;
  const endsInTrailers = /\n\n([\w-]+: .*\n)+$/.test(`${text}\n`);
  return `${text}${endsInTrailers ? "\n" : "\n\n"}Crew-Task: ${taskId}`;
}
