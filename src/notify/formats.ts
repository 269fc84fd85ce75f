import type { WebhookReceiver } from "../settings/ops.js";
import { bodyOf, type Message } from "./message.js";

export interface Post {
  url: URL;
  body: object;
}

const SLACK_SECTION_CHARS = 3000;
const DISCORD_CONTENT_CHARS = 2000;
const DISCORD_SUPPRESS_EMBEDS = 4;
/** ntfy takes 4,096 bytes as a message, and a UTF-16 unit is at most three. */
const NTFY_MESSAGE_CHARS = 1300;
const NTFY_PRIORITY = { usual: 3, high: 4 };

/** Text travels only in a JSON body, never in a header or the URL, and in a form that the service leaves as text. */
export const FORMATS: Record<WebhookReceiver["kind"], (message: Message, url: URL) => Post> = {
  webhook: (message, url) => ({ url, body: message }),

  slack(message, url) {
    const section = (text: string) => ({ type: "section", text: { type: "plain_text", text, emoji: false } });
    const room = SLACK_SECTION_CHARS;
    const body = escapeSlack(bodyOf(message, room));
    const blocks = [escapeSlack(message.title), body.length <= room ? body : escapeSlack(bodyOf(message, room / 5))];
    const inert = { mrkdwn: false, link_names: false, unfurl_links: false, unfurl_media: false };
    return { url, body: { text: escapeSlack(message.title), blocks: blocks.map(section), ...inert } };
  },

  // Nothing is markup inside a code block, and a zero-width space after each backtick keeps the text from ending it.
  discord(message, url) {
    const defuse = (text: string) => text.replaceAll("`", "`\u200b");
    const head = `\`\`\`\n${defuse(message.title)}\n`;
    const tail = "\n```";
    const room = DISCORD_CONTENT_CHARS - head.length - tail.length;
    const content = head + bodyOf({ ...message, message: defuse(message.message) }, room) + tail;
    return { url, body: { content, allowed_mentions: { parse: [] }, flags: DISCORD_SUPPRESS_EMBEDS } };
  },

  // ntfy reads JSON only at its root, with the topic in the body.
  ntfy(message, topicUrl) {
    const url = new URL(topicUrl);
    const path = url.pathname.split("/").filter(Boolean);
    const topic = path.pop();
    url.pathname = [...path, ""].join("/");
    const priority = message.type === "landed" || message.type === "test" ? NTFY_PRIORITY.usual : NTFY_PRIORITY.high;
    return { url, body: { topic, title: message.title, message: bodyOf(message, NTFY_MESSAGE_CHARS), priority } };
  },
};

/** Slack's mentions and links all open with `<`. An escape is at most five characters long. */
function escapeSlack(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}
