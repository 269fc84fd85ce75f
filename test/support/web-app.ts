// A small shop to look at in a real browser, and the means to serve it.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { PNG } from "pngjs";
import { findBrowser } from "../../src/browser/launch.js";
import { describeWith } from "./needs.js";

const found = findBrowser({});
export const chromium = found.kind === "found" ? found.path : undefined;

export function describeWithBrowser(name, suite) {
  return describeWith(chromium, "Install Chromium or Chrome, and put it on PATH.", name, suite);
}

export const PREVIEW = `"${process.execPath}" server.mjs`;

/** Where the Buy button is on a desktop while the page is not scrolled, with room for its focus ring. */
export const buyButtonBox = (left) => ({ x: left - 6, y: 294, width: 172, height: 60 });

export function shopPage({ left = 100, top = 300, extra = "" } = {}) {
  return `<!doctype html><html lang="en"><meta name="viewport" content="width=device-width"><title>Tea shop</title>
<style>
  body { margin: 0; font: 18px sans-serif; background: #fbf8f2; color: #222; min-height: ${top + 60}px }
  header { background: #24523b; color: white; padding: 24px; display: flex; gap: 24px; align-items: center }
  h1 { margin: 0 } header a { color: white } main { padding: 24px }
  .spinner { width: 24px; height: 24px; background: #e0a526; animation: spin 1.3s linear infinite }
  @keyframes spin { to { transform: rotate(360deg) } }
  #buy { position: absolute; left: ${left}px; top: ${top}px; width: 160px; height: 48px; border: 0; font: inherit;
         background: #24523b; color: white; transition: background 2s }
  #buy:hover { background: #35805b } #buy:active { background: #000 }
  #buy:focus-visible { outline: 3px solid #e0a526; outline-offset: 2px }
</style>
<header><h1>Tea shop</h1><div class="spinner"></div><a href="/about.html">About</a></header>
<main><p>Green tea, picked this spring.</p><label>Your name <input id="name"></label><p id="cart" role="status">The cart is empty</p>
<button id="buy" onclick="cart.textContent = '1 tea for ' + (document.querySelector('#name').value || 'nobody')">Buy tea</button>
${extra}</main></html>`;
}

/** The files of a repository whose `PREVIEW` serves them. It notes its pid in the folder `pids`, if given. */
export function shopFiles({ pids = "", ...page } = {}) {
  return {
    "index.html": shopPage(page),
    "about.html": "<!doctype html><title>About</title><h1>About the shop</h1>",
    "server.mjs": `import { readFile, writeFileSync } from "node:fs";
import { createServer } from "node:http";
const pids = ${JSON.stringify(pids)};
if (pids) writeFileSync(pids + "/" + process.pid, process.env.PORT);
createServer((request, response) => {
  readFile(request.url === "/" ? "index.html" : "." + request.url, (error, page) =>
    response.writeHead(error ? 404 : 200, { "content-type": "text/html" }).end(page ?? "Not found"));
}).listen(process.env.PORT, "127.0.0.1");
`,
  };
}

/** Serves `pages` (HTML, or a handler, by path) from this process, and notes every connection and request. */
export async function serve(pages = {}) {
  const site = { url: "", pages, connections: 0, requests: [], close: () => server.close().closeAllConnections() };
  const server = createServer((request, response) => {
    site.requests.push(request.url);
    const page = site.pages[request.url];
    if (typeof page === "function") page(request, response);
    else response.writeHead(page ? 200 : 404, { "content-type": "text/html" }).end(page ?? "Not found");
  });
  server.on("connection", () => site.connections++);
  await once(server.listen(0, "127.0.0.1"), "listening");
  site.url = `http://127.0.0.1:${server.address().port}/`;
  return site;
}

/** Every pixel that an overlay marks as changed. */
export function markedPixels(file) {
  const { data, width, height } = PNG.sync.read(readFileSync(file));
  const marked = [];
  for (let pixel = 0; pixel < width * height; pixel++) {
    if (data[pixel * 4] !== data[pixel * 4 + 1]) marked.push({ x: pixel % width, y: Math.floor(pixel / width) });
  }
  return marked;
}

export function within(box) {
  return ({ x, y }) => x >= box.x && x < box.x + box.width && y >= box.y && y < box.y + box.height;
}
