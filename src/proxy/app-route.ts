// Rule 27: the way to this pod's app, which leads only through its open gate.
import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Dispatcher } from 'undici';
import { type Election, includes } from '../election/view.ts';
import { dial, openPool } from './connections.ts';
import { Passages, Refused, type Route } from './route.ts';
import type { Endpoint, ProxySettings } from './settings.ts';

/** An app that asks its gate on receiving a request should find it open still. */
const GATE_MARGIN_MS = 25;
/** Below the idle limit of common servers, so that the app never closes a connection as we begin to use it. */
const IDLE_MS = 1000;
/** Long enough for an app that is just closing its port to reset a connection that it has not accepted. */
const ACCEPT_MS = 5;
/**
 * An app that closes its port resets the requests that it has not read, and nobody can tell those from ones that it
 * has. So it gets no new connection around its SIGTERM. One that still listens afterwards gets them again.
 */
const BEFORE_SIGTERM_MS = 250;
const AFTER_SIGTERM_MS = 1000;
/** How long the app gets to begin its answer, unless `--proxy-wait` is longer. */
const ANSWER_TIMEOUT_MS = 60_000;

export class AppRoute implements Route {
  readonly to = 'app';
  readonly passages = new Passages();
  readonly #election: Election;
  readonly #app: Endpoint;
  readonly #marginMs: number;
  #pool: Dispatcher;
  /** When the app is due to get SIGTERM. Null until the pod is leaving. */
  #sigtermAt: number | null = null;

  constructor(election: Election, { app, waitMs, stopDelayMs }: ProxySettings) {
    const answerTimeoutMs = Math.max(ANSWER_TIMEOUT_MS, waitMs);
    this.#election = election;
    this.#app = app;
    this.#marginMs = Math.min(GATE_MARGIN_MS, election.timings.renewDeadlineMs / 20);
    this.#pool = openPool(() => this.dial(), { idleMs: IDLE_MS, answerTimeoutMs });

    // A handover waits for requests in flight, cuts them at the drain time-out, and still releases.
    election.addGate(() => this.passages.finish(election.timings.drainTimeoutMs).then(() => true));
    election.subscribe((changes) => {
      if (includes(changes, 'draining', 'ended')) this.passages.cut('stream');
      // What the app has in full, it may still answer.
      if (includes(changes, 'ended')) this.passages.cut('sending');
      if (!includes(changes, 'leaving')) return;
      this.#sigtermAt ??= performance.now() + stopDelayMs;
      // An app that stops closes its idle connections, and a request that crosses that could not be sent again.
      void this.#pool.close();
      this.#pool = openPool(() => this.dial(), { idleMs: 0, answerTimeoutMs });
    });
  }

  admit(): { readonly token: string | null } | null {
    const status = this.#election.status();
    return (status.validForMs ?? 0) > this.#marginMs ? status : null;
  }

  lasts(token: string | null): boolean {
    const status = this.#election.status();
    return status.isLeader && status.token === token;
  }

  async dial(): Promise<Socket> {
    if (this.#sigtermAt === null) return dial(this.#app, 'app-down');
    const sinceMs = performance.now() - this.#sigtermAt;
    if (sinceMs > -BEFORE_SIGTERM_MS && sinceMs < AFTER_SIGTERM_MS) throw new Refused('app-down');
    return dial(this.#app, 'app-down', () => sleep(ACCEPT_MS));
  }

  dispatcher(): Dispatcher {
    return this.#pool;
  }
}
