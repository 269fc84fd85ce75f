import { once } from "node:events";
import { createServer } from "node:net";

const LOOPBACK_NAMES = ["localhost", "127.0.0.1", "[::1]"];

/** The origins that make up the product. */
export class OriginGuard {
  readonly #origins: URL[];

  constructor(
    /** Where the product starts. */
    readonly home: string,
    alsoAllowed: readonly string[] = [],
  ) {
    this.#origins = [home, ...alsoAllowed].flatMap((address) => {
      const { protocol, hostname, port } = new URL(address);
      // A local server that is reached under one of these names often redirects to another.
      const names = LOOPBACK_NAMES.includes(hostname) ? LOOPBACK_NAMES : [hostname];
      return names.map((name) => new URL(`${protocol}//${name}:${port}`));
    });
  }

  admits(address: string): boolean {
    if (!URL.canParse(address)) return false;
    const { protocol, host } = new URL(address);
    return this.#origins.some((origin) => origin.protocol === protocol && origin.host === host);
  }

  /** The full address of a path or URL in the product, or undefined if it leads elsewhere. */
  resolve(address: string): string | undefined {
    const full = URL.canParse(address, this.home) ? new URL(address, this.home).href : "";
    return this.admits(full) ? full : undefined;
  }

  /**
   * Sends all of Chromium's traffic, but for the product's, to a proxy that hangs up. Intercepting requests
   * in the page would miss redirects, sockets and workers; the network layer misses none.
   */
  async startProxy(): Promise<{ flags: string[]; stopProxy(): void }> {
    const proxy = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
    await once(proxy, "listening");
    const address = proxy.address();
    if (address === null || typeof address === "string") throw new Error("The browser's proxy has no port.");
    const direct = this.#origins.map(
      ({ protocol, hostname, port }) => `${hostname}:${port || (protocol === "https:" ? 443 : 80)}`,
    );
    return {
      flags: [
        `--proxy-server=http://127.0.0.1:${address.port}`,
        // Without <-loopback>, every local port and link-local address would go direct.
        `--proxy-bypass-list=<-loopback>;${direct.join(";")}`,
        "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
      ],
      stopProxy: () => proxy.close(),
    };
  }
}
