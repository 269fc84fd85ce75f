import fc from "fast-check";
import { expect, it } from "vitest";
import { ReplyReader } from "../../../src/agents/endpoint/reply-reader.js";
import { event } from "./support.js";

const FUZZ = { seed: 7, numRuns: 300 };
const delta = (value) => event({ choices: [{ delta: value }] });

function read(text, size = text.length) {
  const reader = new ReplyReader();
  for (let at = 0; at < text.length; at += size) reader.write(text.slice(at, at + size));
  return reader.end();
}

it("rebuilds text and interleaved calls however the stream is split", () => {
  const pieces = fc.array(fc.string({ unit: "binary" }), { minLength: 1 });
  const property = fc.property(pieces, fc.integer({ min: 1, max: 90 }), fc.boolean(), (parts, size, crlf) => {
    const opening = [0, 1].map((index) => ({ index, id: `id${index}`, function: { name: `tool${index}` } }));
    const more = (part) => [1, 0].map((index) => ({ index, function: { arguments: `${index}${part}` } }));
    const body = parts.map((part) => `: ping\n${delta({ content: part, tool_calls: more(part) })}`).join("");
    const stream = `${delta({ tool_calls: opening })}${body}data:[DONE]\n`;
    const { reply } = read(crlf ? stream.replaceAll("\n", "\r\n") : stream, size);
    expect(reply.content).toBe(parts.join(""));
    expect(reply.calls.map((call) => [call.id, call.function.name, call.function.arguments])).toEqual(
      [0, 1].map((index) => [`id${index}`, `tool${index}`, parts.map((part) => `${index}${part}`).join("")]),
    );
  });
  fc.assert(property, FUZZ);
});

it("takes no part of a stream for the whole", () => {
  const stream = delta({ content: "VERDICT: PASS" }) + event({ choices: [{ finish_reason: "stop" }] }).trimEnd();
  for (let length = 0; length < stream.length; length++) expect(read(stream.slice(0, length)).kind).not.toBe("reply");
  expect(read(stream).kind).toBe("reply");
});

it("gives a well-formed reply or a named fault for any input", () => {
  const json = fc.jsonValue();
  const line = fc.oneof(
    fc.string(),
    json.map(event),
    json.map((content) => delta({ content })),
    json.map((value) => delta({ tool_calls: [{ function: { name: "t", arguments: value } }] })),
  );
  const property = fc.property(fc.array(line, { maxLength: 4 }), (lines) => {
    const { kind, reply } = read(`${lines.join("\n")}\ndata: [DONE]\n`);
    if (!reply) return ["error", "cut_short", "malformed"].includes(kind);
    return (
      typeof reply.content === "string" && reply.calls.every((c) => c.id && typeof c.function.arguments === "string")
    );
  });
  fc.assert(property, FUZZ);
});

it.each([
  ["numbered 0 alike", { index: 0, id: "a" }, { index: 0, id: "b" }],
  ["given no number and no id", {}, {}],
])("keeps apart two calls that are %s", (_how, ...marks) => {
  const pieces = marks.map((mark, n) =>
    delta({ tool_calls: [{ ...mark, function: { name: "t", arguments: { n } } }] }),
  );
  const { calls } = read(`${pieces.join("")}data: [DONE]\n`).reply;
  expect(calls.map((call) => call.function.arguments)).toEqual(['{"n":0}', '{"n":1}']);
  expect(calls[0].id).not.toBe(calls[1].id);
});

it("reads events that no blank line separates, an error field, and a whole reply behind keep-alive comments", () => {
  const packed = ["a", "b"].map((content) => `${delta({ content }).trimEnd()}\n`).join("");
  expect(read(`${packed}data: [DONE]`, 1).reply.content).toBe("ab");
  expect(read(`${packed}error: {"message":"full"}\n`)).toEqual({ kind: "error", body: ' {"message":"full"}' });
  const whole = JSON.stringify({ choices: [{ message: { content: "a: b" } }] }, null, 2);
  expect(read(`: waiting\n\n${whole}`, 7).reply.content).toBe("a: b");
});

it("quotes a page that is no completion", () => {
  expect(read("<html>Welcome</html>")).toEqual({ kind: "malformed", sample: "<html>Welcome</html>" });
});
