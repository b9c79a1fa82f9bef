// Streams from the server, of which all of a browser's windows together keep only a few open.
//
// A browser has six HTTP/1 connections to a host, and a stream keeps one to itself. So only the
// windows that were used last may stream. The others poll.

import { Refusal } from "./api.js";

const MAX_STREAMS = 3;
const HIDDEN_POLL_INTERVAL_MS = 3000;
const RETRYABLE_REASONS = ["OVERLOADED", "SHUTTING_DOWN", "STORAGE_UNAVAILABLE"];
/** A connection that brings not even a keep-alive for this long is taken for dead. */
const SILENCE_TIMEOUT_MS = 45_000;

// Web Locks would be simpler, but pages on plain HTTP do not get them.
const windows = new BroadcastChannel("tictactoe-streams");
const thisWindow = Math.random();
/** The windows that have been used since this one. @type {Set<number>} */
const usedLater = new Set();
/** Aborted while this window may not stream. */
let permit = new AbortController();
/** Ends the current wait for the next poll. */
let wakeEarly = () => {};

/** Lets this window stream if it is visible, and tells the others that it was used last. */
function claimStreamPermit() {
  if (document.hidden) return permit.abort();
  usedLater.clear();
  windows.postMessage(thisWindow);
  if (!permit.signal.aborted) return;
  permit = new AbortController();
  wakeEarly();
}

windows.onmessage = (/** @type {MessageEvent<number>} */ { data }) => {
  usedLater.add(data);
  if (usedLater.size >= MAX_STREAMS) permit.abort();
};
for (const eventName of ["focus", "pointerdown", "keydown", "visibilitychange"]) {
  addEventListener(eventName, claimStreamPermit);
}
claimStreamPermit();

/**
 * Waits until it is time to ask the server again.
 * @param {number} pollMs
 * @returns {Promise<void>}
 */
export function waitForNextPoll(pollMs) {
  return new Promise((resolve) => {
    wakeEarly = resolve;
    setTimeout(resolve, document.hidden ? HIDDEN_POLL_INTERVAL_MS : pollMs);
  });
}

/**
 * Passes a stream's messages on for as long as it can. Afterwards, poll for what was missed.
 * @template Message
 * @param {import("./api.js").Api} api
 * @param {string} rpc
 * @param {object} request
 * @param {(message: Message) => unknown} onMessage Is awaited before the next message.
 */
export async function followStream(api, rpc, request, onMessage) {
  const disconnect = new AbortController();
  let silenceTimer = 0;
  const restartSilenceTimer = () => {
    clearTimeout(silenceTimer);
    silenceTimer = setTimeout(() => disconnect.abort(), SILENCE_TIMEOUT_MS);
  };
  try {
    restartSilenceTimer();
    const response = await api.post(
      rpc,
      request,
      AbortSignal.any([disconnect.signal, permit.signal]),
    );
    for await (const { name, data } of serverSentEvents(response, restartSilenceTimer)) {
      if (name === "end") return;
      if (name === "error") throw new Refusal(JSON.parse(data));
      await onMessage(JSON.parse(data));
    }
  } catch (error) {
    if (error instanceof Refusal && !RETRYABLE_REASONS.includes(error.reason)) throw error;
  } finally {
    clearTimeout(silenceTimer);
    disconnect.abort();
  }
}

/**
 * Parses server-sent events by hand, since EventSource can neither POST nor send a credential.
 * @param {Response} response
 * @param {() => void} onBytes
 */
async function* serverSentEvents(response, onBytes) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  while (reader) {
    const { done, value } = await reader.read();
    if (done) return;
    onBytes();
    const blocks = (unread + value).split("\n\n");
    unread = blocks.pop() ?? "";
    for (const block of blocks) {
      const data = /^data: ?([^\n]*)/m.exec(block)?.[1];
      if (data) yield { name: /^event: ?(.*)/m.exec(block)?.[1], data };
    }
  }
}
