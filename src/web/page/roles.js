// What the page offers to each kind of credential. The server names the kind in its replies.

/** The roles of API keys, and those of tokens: `seat`, `arbiter`, and `read` for one that watches. */
const ROLES_THAT_MAY = {
  play: ["seat", "play", "admin"],
  /** Start a game, ask the computer for a move, and make links for players and watchers. */
  host: ["play", "admin"],
  arbitrate: ["arbiter", "admin"],
};

/**
 * False until a call has been answered.
 * @param {{role: string}} api
 * @param {keyof typeof ROLES_THAT_MAY} action
 */
export function may({ role }, action) {
  return ROLES_THAT_MAY[action].includes(role);
}
