// Calls the server. Every call that the page makes is safe to repeat, so all are retried.

import { noteDate, noteOutcome } from "./connection.js";
import { askForKey, storedKey } from "./key.js";

const RETRYABLE_STATUSES = [429, 502, 503, 504];
const CALL_TIMEOUT_MS = 15_000;
const MAX_PAGE_SIZE = 1000;
const MIN_RETRY_DELAY_MS = 200;
const MAX_RETRY_DELAY_MS = 1000;

/** An error from the server that a retry would not change. */
export class Refusal extends Error {
  /** @param {{message: string, reason?: string, metadata?: {field?: string}}} error */
  constructor({ message, reason = "", metadata }) {
    super(message);
    this.reason = reason;
    this.field = metadata?.field;
  }
}

/** The server, or a proxy before it, answered that it cannot take the call just now. */
class Unavailable extends Error {}

/** A `catch` handler for a game that need not exist. For such a game, a token gets NOT_PERMITTED.
 * @param {unknown} error
 */
export function ignoreMissingGame(error) {
  const reasons = ["GAME_NOT_FOUND", "NOT_PERMITTED"];
  if (error instanceof Refusal && reasons.includes(error.reason)) return undefined;
  throw error;
}

/** The client through which one view calls the server. */
export class Api {
  /** What the credential allows, as of the last reply. See roles.js. */
  role = "";

  /**
   * @param {AbortSignal} signal Ends every call when the view is left.
   * @param {string} [token]
   */
  constructor(signal, token) {
    this.signal = signal;
    this.token = token;
  }

  /** The token or the API key. A server with no key needs neither. */
  get credential() {
    return this.token ?? storedKey();
  }

  /**
   * Calls an RPC, and retries until it succeeds or is refused.
   * @template Reply
   * @param {string} rpc
   * @param {object} request
   * @returns {Promise<Reply>}
   */
  call(rpc, request) {
    return this.#retry(async () => {
      const response = await this.post(rpc, request, AbortSignal.timeout(CALL_TIMEOUT_MS));
      return response.json();
    });
  }

  /** @param {string} gameId */
  async getGame(gameId) {
    /** @type {{game: import("./types.js").Game}} */
    const { game } = await this.call("GetGame", { gameId });
    return game;
  }

  /** A link's QR code, as SVG. @param {string} url */
  drawQrCode(url) {
    return this.#retry(async () => {
      const request = { headers: { "tictactoe-link": url } };
      const response = await this.#send(
        "page/qr-code",
        request,
        AbortSignal.timeout(CALL_TIMEOUT_MS),
      );
      return response.text();
    });
  }

  /**
   * Lists games, newest first, a page at a time until there are `maxGames`.
   * @param {object} filter
   * @param {number} maxGames
   */
  async listGames(filter, maxGames) {
    /** @type {import("./types.js").Game[]} */
    const games = [];
    let pageToken = "";
    do {
      const pageSize = Math.min(maxGames - games.length, MAX_PAGE_SIZE);
      /** @type {{games?: import("./types.js").Game[], nextPageToken?: string}} */
      const page = await this.call("ListGames", { ...filter, pageSize, pageToken });
      games.push(...(page.games ?? []));
      pageToken = page.nextPageToken ?? "";
    } while (pageToken && games.length < maxGames);
    return { games, hasMore: Boolean(pageToken) };
  }

  /**
   * Lists a game's events a page at a time, at least up to the game's version.
   * @param {import("./types.js").Game} game
   * @param {number} afterVersion
   */
  async listEvents({ gameId, version }, afterVersion) {
    /** @type {import("./types.js").GameEvent[]} */
    const events = [];
    while (afterVersion + events.length < version) {
      const request = { gameId, afterVersion: afterVersion + events.length };
      /** @type {{events: import("./types.js").GameEvent[]}} */
      const page = await this.call("ListEvents", request);
      events.push(...page.events);
    }
    return events;
  }

  /**
   * Repeats an attempt until it succeeds or is refused.
   * @template Result
   * @param {() => Promise<Result>} attempt
   */
  async #retry(attempt) {
    for (let delay = MIN_RETRY_DELAY_MS; ; delay = Math.min(delay * 2, MAX_RETRY_DELAY_MS)) {
      try {
        const result = await attempt();
        this.signal.throwIfAborted();
        return result;
      } catch (error) {
        this.signal.throwIfAborted();
        if (error instanceof Refusal) {
          const needsKey = error.reason === "CREDENTIALS_INVALID" && !this.token;
          if (needsKey && (await askForKey())) continue;
          this.signal.throwIfAborted();
          throw error;
        }
        noteOutcome("calls", error instanceof Unavailable ? "server failed" : "no answer");
      }
      await new Promise((resolve) => setTimeout(resolve, delay * (0.5 + Math.random() / 2)));
    }
  }

  /**
   * Makes one attempt at a call, and throws unless the server accepts it.
   * @param {string} rpc
   * @param {object} request
   * @param {AbortSignal} attemptSignal
   */
  post(rpc, request, attemptSignal) {
    const headers = { "content-type": "application/json" };
    const post = { method: "POST", headers, body: JSON.stringify(request) };
    return this.#send(`tictactoe.v1.GameService/${rpc}`, post, attemptSignal);
  }

  /**
   * @param {string} path
   * @param {RequestInit} request
   * @param {AbortSignal} attemptSignal
   */
  async #send(path, request, attemptSignal) {
    if (/[^!-~]/.test(this.token ?? "")) {
      throw new Refusal({ message: "this link is damaged: ask for a new one" });
    }
    const headers = new Headers(request.headers);
    if (this.credential) headers.set("authorization", `Bearer ${this.credential}`);
    const signal = AbortSignal.any([this.signal, attemptSignal]);
    const response = await fetch(path, { ...request, headers, signal });
    const fallbackError = { message: `the server answered with status ${response.status}` };
    if (RETRYABLE_STATUSES.includes(response.status)) throw new Unavailable(fallbackError.message);
    noteOutcome("calls", "works");
    this.role = response.headers.get("tictactoe-role") ?? this.role;
    if (!response.ok) throw new Refusal(await response.json().catch(() => fallbackError));
    noteDate(response);
    return response;
  }
}
