import { z } from "zod";
import { digest } from "../../system/digest.js";
import type { IssueTracker, ListedIssue, Vouching } from "../forge.js";
import { type Client, unless } from "./client.js";
import { conversation, visibleText } from "./comments.js";

const ISSUES_PER_QUERY = 50;

/** Only GraphQL tells when a body was edited. It also gives the text and its history as of one moment. */
const HISTORY = `query ($ids: [ID!]!) {
  nodes(ids: $ids) {
    ... on Issue {
      title
      body
      lastEditedAt
      comments { totalCount }
      labels(first: 100) { nodes { name } }
      timelineItems(last: 100, itemTypes: [LABELED_EVENT, RENAMED_TITLE_EVENT]) {
        nodes {
          ... on LabeledEvent { createdAt label { name } actor { __typename login } }
          ... on RenamedTitleEvent { createdAt }
        }
      }
    }
  }
}`;

const named = z.object({ name: z.string() });
const time = z.iso.datetime({ offset: true });
const eventSchema = z.object({
  createdAt: time,
  label: named.optional(),
  actor: z.object({ __typename: z.string(), login: z.string() }).nullish(),
});
const historySchema = z.object({
  title: z.string(),
  body: z.string(),
  lastEditedAt: time.nullable(),
  comments: z.object({ totalCount: z.int() }),
  labels: z.object({ nodes: z.array(named) }),
  timelineItems: z.object({ nodes: z.array(eventSchema) }),
});
const issueSchema = z.object({
  id: z.number(),
  node_id: z.string(),
  number: z.int(),
  html_url: z.string(),
  state: z.string(),
  pull_request: z.unknown().optional(),
  ...{ title: z.string(), body: z.string().nullish(), labels: z.unknown(), comments: z.int(), updated_at: z.string() },
});

export async function labelledIssues(client: Client, labels: string): Promise<ListedIssue[]> {
  const query = { labels, state: "open", sort: "created", direction: "asc" };
  const listed = await client.list("GET /issues", query, issueSchema);
  return listed
    .filter(({ pull_request }) => !pull_request)
    .map((issue) => {
      const { id, number, html_url: url, node_id: handle } = issue;
      return { id: String(id), number, url, handle, version: digest(issue).slice(0, 16) };
    });
}

export async function* vouchedIssues(
  client: Client,
  issues: readonly ListedIssue[],
  label: string,
): AsyncIterable<[ListedIssue, Vouching]> {
  for (let at = 0; at < issues.length; at += ISSUES_PER_QUERY) {
    const batch = issues.slice(at, at + ISSUES_PER_QUERY);
    const schema = z.object({ nodes: z.array(historySchema.nullable()).length(batch.length) });
    const { nodes } = await client.query(HISTORY, { ids: batch.map(({ handle }) => handle) }, schema);
    for (const [index, issue] of batch.entries()) {
      const history = nodes[index];
      if (history) yield [issue, await vouching(client, issue.number, history, label)];
    }
  }
}

async function vouching(
  client: Client,
  number: number,
  history: z.output<typeof historySchema>,
  label: string,
): Promise<Vouching> {
  const events = history.timelineItems.nodes;
  const labelledAt = new Map<string, string>();
  for (const { name } of history.labels.nodes) {
    const { actor, createdAt = "" } = events.findLast((event) => event.label?.name === name) ?? {};
    // An app's login comes without its `[bot]`, and may be a person's too.
    if (actor?.__typename === "User" && (await client.mayWrite(actor.login)))
      labelledAt.set(name.toLowerCase(), createdAt);
  }
  const vouchedAt = labelledAt.get(label.toLowerCase());
  if (!vouchedAt) return { kind: "unvouched" };
  const edits = [history.lastEditedAt, ...events.map((event) => (event.label ? null : event.createdAt))];
  // Times are whole seconds, so an edit in the same second may have come after the label.
  const at = edits.find((edit) => edit && Date.parse(edit) >= Date.parse(vouchedAt));
  if (at) return { kind: "edited", at };
  const remarks = history.comments.totalCount > 0 ? await conversation(client, number) : [];
  const title = visibleText(history.title.replaceAll("<!--", "< !--"));
  return { kind: "vouched", title, body: visibleText(history.body), labels: [...labelledAt.keys()], remarks };
}

export function issue(client: Client, issue_number: number): ReturnType<IssueTracker["issue"]> {
  const found = client
    .call("GET /issues/{issue_number}", { issue_number }, issueSchema)
    .then(({ id, state }) => ({ id: String(id), open: state !== "closed" }));
  return unless([404], unless([410], found, { id: null, open: false }), null);
}
