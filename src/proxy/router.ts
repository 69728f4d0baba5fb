// Finds the leader for each request of this sidecar's own clients, and keeps the request while there is none.
import { type ElectionView, includes } from '../election/view.ts';
import { limits } from '../limits.ts';
import { greetingFor } from './greeting.ts';
import { PeerRoute } from './peer-route.ts';
import { type Attempt, isRefusal, type Outcome, Passages, type Refusal, type Route } from './route.ts';
import type { ProxySettings } from './settings.ts';

/** A new holder's gate opens a moment after its claim shows, while an app can take seconds to open its port. */
const FIRST_RETRY_MS = 2;
const LAST_RETRY_MS = 100;
/** A holder that has released has answered already, and this lets those answers arrive. */
const LAST_ANSWERS_MS = 1000;

export class Router {
  readonly #election: ElectionView;
  readonly #settings: ProxySettings;
  readonly #app: Route;
  #peer: PeerRoute | null = null;
  /** By the holder's id. They outlast a route, which ends as soon as the holder's gate has shut. */
  readonly #passages = new Map<string, Passages>();
  readonly #sleepers = new Set<() => void>();
  #waiting = 0;

  constructor(election: ElectionView, settings: ProxySettings, app: Route) {
    this.#election = election;
    this.#settings = settings;
    this.#app = app;
    election.subscribe((changes) => {
      if (includes(changes, 'holder-changed')) this.#followHolder();
      for (const wake of this.#sleepers) wake();
    });
  }

  get waiting(): number {
    return this.#waiting;
  }

  /** Tries until an app may have seen the request, `isGone` says that its client has left, or the wait is over. */
  async deliver(attempt: (route: Route) => Promise<Attempt>, isGone: () => boolean): Promise<Outcome> {
    const giveUpAt = performance.now() + this.#settings.waitMs;
    const tryOnce = async (route: Route | null): Promise<Attempt> =>
      route === null ? 'no-leader' : attempt(route);
    let tried = this.#route();
    let outcome = await tryOnce(tried);
    if (!isRefusal(outcome)) return outcome;
    if (this.#waiting >= limits.proxyWaiting) return 'over-limit';

    this.#waiting++;
    for (let retryMs = FIRST_RETRY_MS; isRefusal(outcome); retryMs = Math.min(2 * retryMs, LAST_RETRY_MS)) {
      const leftMs = giveUpAt - performance.now();
      if (leftMs <= 0) break;
      if (this.#route() === tried)
        await this.#sleep(Math.min(leftMs, tried === null ? LAST_ANSWERS_MS : retryMs));
      if (isGone()) break;
      if (this.#route() !== tried) retryMs = FIRST_RETRY_MS / 2;
      tried = this.#route();
      // While it is being passed on it does not wait, and may take long.
      this.#waiting--;
      outcome = await tryOnce(tried);
      this.#waiting++;
    }
    this.#waiting--;
    return outcome;
  }

  /** A sidecar that stops cannot wait for what has no end. */
  cutStreams(): void {
    for (const passages of this.#passages.values()) passages.cut('stream');
  }

  describe(refusal: Refusal): string {
    if (refusal === 'app-down') return "the leader's app does not accept connections";
    const { holder, reason } = this.#election.status();
    if (holder === null) return `there is no leader (${reason})`;
    return 'the holder takes no requests: its gate is shut, it has no proxy or one for the other protocol, or its peer port cannot be reached';
  }

  #route(): Route | null {
    return this.#app.admit() === null ? this.#peer : this.#app;
  }

  /** Ends early on any change of the election. */
  #sleep(ms: number): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        this.#sleepers.delete(wake);
        resolve();
      };
      const timer = setTimeout(wake, ms);
      this.#sleepers.add(wake);
    });
  }

  #followHolder(): void {
    const { otherHolderId: id, otherHolderProxy: address } = this.#election.details();
    this.#peer?.close();
    this.#peer = null;
    for (const former of this.#passages.keys()) {
      if (former !== id) setTimeout(() => this.#forget(former), LAST_ANSWERS_MS);
    }
    if (id === null || address === null) return;
    const passages = this.#passages.get(id) ?? new Passages();
    this.#passages.set(id, passages);
    this.#peer = new PeerRoute(address, greetingFor(this.#election.subject, id, this.#settings), passages);
  }

  /** A holder that is frozen or cut off closes nothing itself. */
  #forget(id: string): void {
    const passages = this.#passages.get(id);
    if (passages === undefined || this.#election.details().otherHolderId === id) return;
    this.#passages.delete(id);
    passages.cut('sending', 'sent', 'stream');
    void passages.finish(this.#election.timings.drainTimeoutMs);
  }
}
