// The service's JSON API. A 64-bit number arrives as a string, a duration as
// "1.5s", and a field that is zero or empty may be left out.

/**
 * @typedef {{host?: string, pid?: number, note?: string, value?: string, token?: string, age?: string,
 *   shared?: boolean, limit?: number, priority?: number, evicted?: boolean}} Party
 * @typedef {"SPACE_LOCK" | "SPACE_LEADER" | "SPACE_GROUP"} Space
 * @typedef {{name: string, space?: Space, holders?: Party[], waiters?: Party[], holderCount?: number, waiterCount?: number}} Lock
 * @typedef {{name?: string, prefix?: string, after?: string, pageSize?: number, contains?: string, spaces?: Space[], contended?: boolean, parties?: number}} LocksRequest
 * @typedef {{counts?: string[]}} Latency
 * @typedef {{lockWait?: Latency, journalWrite?: Latency, expiries?: string, evictions?: string, deadlocks?: string}} Activity
 * @typedef {{leases?: number, holders?: number, waiters?: number, unreported?: number, grants?: string, commits?: string, aborts?: string,
 *   quarantine?: string, activity?: Activity}} Usage
 * @typedef {{name?: string, address?: string, coordinator?: boolean, reachable?: boolean, clockOffset?: string, clockBound?: string}} Server
 * @typedef {{name: string, problem?: string, inDoubt?: {name: string, decision?: string, age?: string}[]}} Site
 * @typedef {{name: string, scheduler: string, recovery: string, keys?: string, bytes?: string, commits?: string, aborts?: string}} Store
 * @typedef {{coordinator?: string, epoch?: string, servers?: Server[], usage?: Usage, skew?: string, sites?: Site[]}} Status
 *
 * @typedef {object} Methods each with its request and its reply
 * @property {[{}, Status]} Status
 * @property {[LocksRequest, {locks?: Lock[], next?: string}]} Locks
 * @property {[{}, {stores?: Store[], capacity?: string}]} Stores
 * @property {[{name: string, token: string}, {}]} Evict
 */

const PATIENCE_MS = 8000;

/** The user has not signed in, or may not do this. */
export class Refused extends Error {}

/** @param {string} token kept for this tab only */
export const signIn = (token) => sessionStorage.setItem("token", token);
export const signedIn = () => Boolean(sessionStorage.getItem("token"));

/**
 * @template {keyof Methods} M
 * @param {M} method
 * @param {Methods[M][0]} request
 * @returns {Promise<Methods[M][1]>}
 */
export async function call(method, request) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`takt.v1.Takt/${method}`, {
    method: "POST",
    headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
    body: JSON.stringify(request),
    signal: AbortSignal.timeout(PATIENCE_MS),
  }).catch(() => {
    throw new Error("This server does not answer. Another of the cluster may.");
  });
  if (response.ok) return response.json();
  /** @type {{message?: string}} */
  const { message = `${response.status} ${response.statusText}` } = await response.json().catch(() => ({}));
  throw [401, 403].includes(response.status) ? new Refused(message) : new Error(message);
}
