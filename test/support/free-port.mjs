import { randomInt } from "node:crypto";
import { createServer } from "node:net";

/** A port that stays free: it is below those that the system hands out, and below those that Crew gives to previews. */
export async function freePort() {
  for (;;) {
    const port = randomInt(10_000, 20_000);
    const server = createServer();
    const isFree = await new Promise((resolve) => {
      server.once("error", () => resolve(false)).listen(port, "127.0.0.1", () => server.close(() => resolve(true)));
    });
    if (isFree) return port;
  }
}
