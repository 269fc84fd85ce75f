import { main } from "../program.js";

export function run(): Promise<void> {
  return main(["dispatch", ...process.argv.slice(2)]);
}
