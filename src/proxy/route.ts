// What the two places that a request can go to have in common: this pod's app, and the holder's sidecar.
import type { Socket } from 'node:net';
import type { Dispatcher } from 'undici';

/** No app has seen the request, so it may be tried again (rule 27). */
export const REFUSALS = ['no-leader', 'app-down'] as const;
export type Refusal = (typeof REFUSALS)[number];

/** After `served` or `failed` an app may have seen the request, and it is never sent again. */
export type Attempt = Refusal | 'served' | 'failed';

export const OUTCOMES = ['served', 'failed', ...REFUSALS, 'over-limit'] as const;
export type Outcome = (typeof OUTCOMES)[number];

export function isRefusal(outcome: Outcome): outcome is Refusal {
  return outcome === 'no-leader' || outcome === 'app-down';
}

/** A connection that was not made. */
export class Refused extends Error {
  readonly refusal: Refusal;

  constructor(refusal: Refusal) {
    super(refusal);
    this.refusal = refusal;
  }
}

export function refusalOf(error: unknown): Refusal {
  return error instanceof Refused ? error.refusal : 'no-leader';
}

/** Something that has been passed on, and is not over. */
export interface Passage {
  /** A `stream` has no end to wait for: server-sent events, a WebSocket or a TCP connection. */
  stage: 'sending' | 'sent' | 'answering' | 'stream';
  cut(): void;
}

export class Passages {
  readonly #open = new Set<Passage>();
  readonly #listeners = new Set<() => void>();

  /** Returns the way to tell that it is over. */
  add(passage: Passage): () => void {
    this.#open.add(passage);
    return () => {
      this.#open.delete(passage);
      for (const listener of this.#listeners) listener();
    };
  }

  cut(...stages: Passage['stage'][]): void {
    for (const passage of this.#open) if (stages.includes(passage.stage)) passage.cut();
  }

  cutAll(): void {
    for (const passage of this.#open) passage.cut();
  }

  /** Resolves when none is left. What is left after `timeoutMs` is cut. */
  finish(timeoutMs: number): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(() => this.cutAll(), timeoutMs);
      const check = (): void => {
        if (this.#open.size > 0) return;
        clearTimeout(timer);
        this.#listeners.delete(check);
        resolve();
      };
      this.#listeners.add(check);
      check();
    });
  }
}

export interface Route {
  readonly to: 'app' | 'peer';
  readonly passages: Passages;
  /** Asked at the moment of passing something on. Null is a no. Only the app's route has a token. */
  admit(): { readonly token: string | null } | null;
  /** Whether a stream that was admitted with this token may go on. */
  lasts(token: string | null): boolean;
  /** A connection that leads to the app. Rejects with `Refused`. */
  dial(): Promise<Socket>;
  dispatcher(): Dispatcher;
}
