// Clients of the proxy, and the apps behind it, which note every request that reaches them.
import { Agent, createServer } from 'node:http';
import { request, sleep } from '../harness/index.ts';
import type { Spell } from '../harness/ledger.ts';
import type { Arena } from './arena.ts';
import type { Pod } from './pod.ts';

const PAUSE_MS = 100;
/** Long enough that faults often find a request in flight. */
const WORK_MS = 30;
/** The longest that a request may take from an open gate to the app's code, on a busy machine. */
const TRANSIT_MS = 1000;

interface Delivery {
  id: number;
  pod: string;
  token: string;
  at: number;
  /** The pod's, at that time. */
  thawedAt: number;
}

/** By when the spell with this token is known to have been over. */
function overAt(spells: Spell[], token: bigint): number {
  // A restarted sidecar may have resumed it, so only the last process's no counts.
  const shutAt = spells.findLast((spell) => spell.token === token)?.shutAt ?? Infinity;
  return Math.min(shutAt, ...spells.filter((spell) => spell.token > token).map(({ seenAt }) => seenAt));
}

export class Traffic {
  /** By id. The status is 0 for a connection that failed. */
  readonly requests: { sentAt: number; status: number }[] = [];
  readonly #deliveries: Delivery[] = [];

  constructor(private readonly arena: Arena) {}

  get clients(): number {
    return this.arena.plan.proxied ? 2 * this.arena.pods.length : 0;
  }

  /** Returns the URL of that pod's app. */
  async serve(pod: Pod): Promise<string> {
    const server = createServer(({ url, headers }, response) => {
      const [id, token] = [Number(url!.slice(1)), String(headers['leasehold-token'])];
      this.#deliveries.push({ id, token, pod: pod.name, at: performance.now(), thawedAt: pod.thawedAt });
      setTimeout(() => response.end(), WORK_MS);
    });
    return `http://127.0.0.1:${await this.arena.sandbox.scope.serve(server)}`;
  }

  /** Each pod gets a client that keeps its connection, and one that does not. Neither sends a request twice. */
  async send(goesOn: () => boolean): Promise<void> {
    const client = async ({ flags }: Pod, agent: Agent | false) => {
      while (goesOn()) {
        const sent = { sentAt: performance.now(), status: 0 };
        const id = this.requests.push(sent) - 1;
        // A proxy is most tempted to repeat a GET.
        const options = id % 2 ? { agent } : { agent, method: 'POST', body: 'order' };
        const reply = await request(`http://${flags['proxy-listen']}/${id}`, options).catch(() => {});
        sent.status = reply?.status ?? 0;
        await sleep(PAUSE_MS);
      }
      if (agent) agent.destroy();
    };
    await Promise.all(
      this.arena.pods.flatMap((pod) => [client(pod, new Agent({ keepAlive: true })), client(pod, false)]),
    );
  }

  violations(): string[] {
    const seen = new Set<number>();
    const found = this.#deliveries.map((delivery) => {
      const fault = seen.has(delivery.id) ? 'for the second time' : this.#faultOf(delivery);
      seen.add(delivery.id);
      return fault && `request ${delivery.id} reached ${delivery.pod} with token ${delivery.token} ${fault}`;
    });
    const invented = this.requests.map(
      ({ status }, id) => status === 200 && !seen.has(id) && `request ${id} got 200, and reached no app`,
    );
    return [...found, ...invented].filter((violation) => violation !== false);
  }

  #faultOf({ id, pod, token, at, thawedAt }: Delivery): string | false {
    if (!/^\d+$/.test(token)) return 'which is no token';
    const [{ spells }] = this.arena.ledgers;
    const owner = spells.find((spell) => spell.token === BigInt(token))?.party.identity ?? pod;
    if (owner !== pod) return `of ${owner}`;
    const shutAt = overAt(spells, BigInt(token));
    // A sidecar that is frozen between its check and its write delivers when it runs again.
    const late = this.requests[id].sentAt > shutAt || at > Math.max(shutAt, thawedAt) + TRANSIT_MS;
    return late && `${Math.ceil(at - shutAt)} ms after its gate had shut`;
  }
}
