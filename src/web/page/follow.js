// Follows a game's events through lost connections and restarts, with no gap and no repeat.

import { Refusal } from "./api.js";

const PASSING_REASONS = ["OVERLOADED", "SHUTTING_DOWN", "STORAGE_UNAVAILABLE"];
/** A connection that brings not even a keep-alive for this long is taken for dead. */
const SILENCE_MS = 45_000;

/**
 * Resolves when the game is over.
 * @param {import("./api.js").Api} api
 * @param {string} gameId
 * @param {(event: import("./types.js").GameEvent) => void} onEvent
 * @param {(game: import("./types.js").Game) => void} onRetime When an outage moved the deadline.
 */
export async function follow(api, gameId, onEvent, onRetime) {
  let afterVersion = 0;

  /** @param {AbortController} hangUp */
  async function readToEnd(hangUp) {
    let silence = setTimeout(() => hangUp.abort(), SILENCE_MS);
    const heard = () => {
      clearTimeout(silence);
      silence = setTimeout(() => hangUp.abort(), SILENCE_MS);
    };
    const response = await api.post("WatchGame", { gameId, afterVersion }, hangUp.signal);
    for await (const { name, data } of serverSentEvents(response, heard)) {
      if (name === "end") return;
      if (!data) continue;
      const message = JSON.parse(data);
      if (name === "error") {
        if (PASSING_REASONS.includes(message.reason)) break;
        throw new Refusal(message);
      }
      if (message.game) {
        onRetime(message.game);
        continue;
      }
      afterVersion = message.event.version;
      onEvent(message.event);
    }
    throw new Error("the stream was cut");
  }

  await api.retry(async () => {
    // A browser allows six HTTP/1 connections to a host, so a hidden tab gives up its own.
    while (document.hidden) {
      await new Promise((shown) =>
        document.addEventListener("visibilitychange", shown, { once: true }),
      );
    }
    const hangUp = new AbortController();
    document.addEventListener("visibilitychange", () => hangUp.abort(), { signal: hangUp.signal });
    await readToEnd(hangUp).finally(() => hangUp.abort());
  });
}

/**
 * EventSource can neither POST nor send a credential, so the stream is read by hand.
 * @param {Response} response
 * @param {() => void} onBytes
 */
async function* serverSentEvents(response, onBytes) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  while (reader) {
    const { done, value } = await reader.read();
    if (done) return;
    onBytes();
    const blocks = (rest + value).split("\n\n");
    rest = blocks.pop() ?? "";
    for (const block of blocks) {
      yield { name: /^event: ?(.*)/m.exec(block)?.[1], data: /^data: ?([^\n]*)/m.exec(block)?.[1] };
    }
  }
}
