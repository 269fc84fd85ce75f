import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";

/** A webhook's far end. `answer(body)` gives a status, or "hang", or "reset" to drop the connection. */
export async function startReceiver(answer = () => 200) {
  const receiver = { answer, seen: [], taken: [] };
  const server = createServer(async (request, response) => {
    const call = { path: request.url, headers: request.headers, body: await json(request) };
    receiver.seen.push(call);
    const status = receiver.answer(call.body);
    if (status === "hang") return;
    if (status === "reset") return request.socket.destroy();
    if (status === 200) receiver.taken.push(call.body);
    response.writeHead(status, status === 429 ? { "retry-after": "90" } : {}).end(`No such hook: ${request.url}`);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  return Object.assign(receiver, { url: `http://127.0.0.1:${server.address().port}/hooks/s3cret-path` });
}
