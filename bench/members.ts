import { type Flags, request, until } from '../test/harness/index.ts';
import { DEFAULT_DELAY, inParallel, LEASE_MS, type Server, type Stage } from './stage.ts';

export const MOST_SHARDS = 1024;
export const SHARD_COUNTS = [12, MOST_SHARDS];

/** One sharded election among real processes. */
export class Members {
  readonly #servers: Server[] = [];
  #spells: string[] = [];

  /** Resolves once the shards are spread. */
  static async start(stage: Stage, shards: number, count: number): Promise<Members> {
    const members = new Members(stage, await stage.election(), shards);
    await inParallel(count, () => members.add());
    const spread = async () => {
      const held = await members.#held();
      members.#spells = held.map(String);
      return members.isEven(held.map(({ length }) => length));
    };
    await until(spread, 'the shards to be spread', { everyMs: 500, timeoutMs: 6 * LEASE_MS });
    return members;
  }

  private constructor(
    private readonly stage: Stage,
    readonly election: string,
    readonly shards: number,
  ) {}

  get servers(): Server[] {
    return this.#servers.filter(({ proc }) => proc.running);
  }

  async add(flags: Flags = DEFAULT_DELAY): Promise<Server> {
    const server = await this.stage.launch('leasehold', this.election, { shards: this.shards, ...flags });
    this.#servers.push(server);
    return server;
  }

  /** Whether these shares take in every shard, and differ by one at most. */
  isEven(shares: number[]): boolean {
    const total = shares.reduce((sum, share) => sum + share, 0);
    return total === this.shards && Math.max(...shares) - Math.min(...shares) <= 1;
  }

  /** Those whose spells are no longer the ones that they had after the start. */
  async disturbed(): Promise<Server[]> {
    const held = await this.#held();
    return this.servers.filter((_, index) => String(held[index]) !== this.#spells[index]);
  }

  async assertSteady(): Promise<void> {
    const [first] = await this.disturbed();
    if (first) throw new Error(`The shards changed\n${first.proc.report()}`);
  }

  stop(): Promise<unknown> {
    return Promise.all(this.servers.map(({ proc }) => proc.kill()));
  }

  /** For each member, its shards with their tokens. */
  #held(): Promise<string[][]> {
    return Promise.all(
      this.servers.map(async ({ gate }) => {
        const { json } = await request<{ held: { shard: number; token: string }[] }>(
          new URL('/v1/shards', gate).href,
        );
        return json.held.map(({ shard, token }) => `${shard} ${token}`);
      }),
    );
  }
}
