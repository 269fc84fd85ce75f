import { Octokit } from "@octokit/core";
import { paginateRest } from "@octokit/plugin-paginate-rest";
import { z } from "zod";
import { describeIssues, messageOf } from "../../system/errors.js";
import { version } from "../../system/package.js";
import { clip } from "../../system/text.js";
import { ForgeError, type ForgeHost } from "../forge.js";
import { PAGE_SIZE, transport } from "./transport.js";

/** Pinned, since the next version of the API leaves `merge_commit_sha` out of a pull request. */
const API_VERSION = "2022-11-28";

type Params = Record<string, unknown>;

/** GitHub's API for one repository. A route is given from the repository on: `GET /pulls/{pull_number}`. */
export class Client {
  readonly #octokit;
  readonly #writers = new Map<string, boolean>();

  constructor(
    host: ForgeHost,
    readonly name: string,
  ) {
    const Paginating = Octokit.plugin(paginateRest);
    this.#octokit = new Paginating({
      baseUrl: host.settings.github.apiUrl,
      userAgent: `crew/${version}`,
      request: { fetch: transport(host) },
    });
  }

  call<T>(route: string, params: Params, schema: z.ZodType<T>): Promise<T> {
    return this.#checked(route, schema, async () => (await this.#octokit.request(...this.#at(route, params))).data);
  }

  async send(route: string, params: Params): Promise<void> {
    await this.call(route, params, z.unknown());
  }

  /** Every page, or an error. */
  list<T>(route: string, params: Params, item: z.ZodType<T>): Promise<T[]> {
    const [full, all] = this.#at(route, { ...params, per_page: PAGE_SIZE });
    return this.#checked(route, z.array(item), () => this.#octokit.paginate(full, all));
  }

  query<T>(query: string, variables: Params, schema: z.ZodType<T>): Promise<T> {
    return this.#checked("a query", schema, () => this.#octokit.graphql(query, variables));
  }

  /** A comment's `author_association` will not do: a member or a collaborator may have only read access. */
  async mayWrite(username: string | undefined): Promise<boolean> {
    if (!username || username.endsWith("[bot]")) return false;
    let may = this.#writers.get(username);
    if (may === undefined) {
      const asked = this.call("GET /collaborators/{username}/permission", { username }, permissionSchema);
      may = ["admin", "write"].includes((await unless([404], asked, { permission: "none" })).permission);
      this.#writers.set(username, may);
    }
    return may;
  }

  #at(route: string, params: Params): [string, Params] {
    const [method, path = ""] = route.split(" ");
    const [owner, repo] = this.name.split("/");
    const headers = { accept: "application/vnd.github+json", "x-github-api-version": API_VERSION };
    return [`${method} /repos/{owner}/{repo}${path}`, { ...params, owner, repo, headers }];
  }

  async #checked<T>(route: string, schema: z.ZodType<T>, request: () => Promise<unknown>): Promise<T> {
    const parsed = schema.safeParse(
      await request().catch((error: unknown) => Promise.reject(this.#explain(route, error))),
    );
    if (parsed.success) return parsed.data;
    throw new ForgeError(`GitHub's reply to ${route} is not as documented: ${describeIssues(parsed.error)}.`);
  }

  #explain(route: string, error: unknown): ForgeError {
    // Octokit wraps whatever its `fetch` throws.
    if (error instanceof Error && error.cause instanceof ForgeError) return error.cause;
    const withoutLink = messageOf(error).replace(/ - https?:\S+$/, "");
    const said = clip(withoutLink.replace(/\s+/g, " "), 400);
    const status = refusalSchema.safeParse(error).data?.status;
    if (status === undefined) return new ForgeError(`GitHub did not answer ${route}: ${said}`);
    const fix = status === 403 || status === 404 ? " See that the token has the permissions in docs/github.md." : "";
    return new HttpRefusal(`GitHub refused ${route} for ${this.name} (HTTP ${status}: ${said}).${fix}`, status);
  }
}

/** A reply with a status from 400 to 499. */
export class HttpRefusal extends ForgeError {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message, [405, 409, 422].includes(status) ? "not_now" : "refused");
  }
}

/** The result of `work`, or `fallback` if GitHub refuses with one of these statuses. */
export async function unless<T, F>(statuses: readonly number[], work: Promise<T>, fallback: F): Promise<T | F> {
  try {
    return await work;
  } catch (error) {
    if (error instanceof HttpRefusal && statuses.includes(error.status)) return fallback;
    throw error;
  }
}

const permissionSchema = z.object({ permission: z.string() });
const refusalSchema = z.object({ status: z.int().min(400).max(499) });
