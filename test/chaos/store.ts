import { createServer } from 'node:http';
import type { Scope } from '../harness/index.ts';

/** Refuses a write whose token is below the highest that it has taken for that shard. */
export class Store {
  url = '';
  accepted = 0;
  refused = 0;
  /** Tokens that came from two apps, which no check of tokens could have told apart. */
  readonly shared = new Set<string>();
  readonly #writers = new Map<string, string>();
  readonly #highest = new Map<string, bigint>();

  static async open(scope: Scope): Promise<Store> {
    const store = new Store();
    const server = createServer((request, response) => {
      const { app, shard, token } = Object.fromEntries(new URL(request.url!, store.url).searchParams);
      response.writeHead(store.#write(app, shard, BigInt(token)) ? 204 : 409).end();
    });
    store.url = `http://127.0.0.1:${await scope.serve(server)}`;
    return store;
  }

  #write(app: string, shard: string, token: bigint): boolean {
    const key = `token ${token} of shard ${shard}`;
    if ((this.#writers.get(key) ?? app) !== app) this.shared.add(key);
    this.#writers.set(key, app);
    if (token < (this.#highest.get(shard) ?? 0n)) {
      this.refused++;
      return false;
    }
    this.#highest.set(shard, token);
    this.accepted++;
    return true;
  }
}
