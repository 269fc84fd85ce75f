export async function run(): Promise<void> {
  const args = process.argv.slice(2);
  const answered = args.join() === "status" && (await (await import("../quick-status.js")).quickStatus());
  if (!answered) await (await import("../program.js")).main(args);
}
