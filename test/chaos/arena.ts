import {
  balanced,
  elected,
  type Flags,
  lockRules,
  Sandbox,
  type ApiServer,
  type Scope,
  type Sidecar,
} from '../harness/index.ts';
import { Ledger } from '../harness/ledger.ts';
import { READ_PODS } from '../harness/pod-object.ts';
import { ShardWitness } from '../harness/shard-witness.ts';
import { Trial } from '../harness/trial.ts';
import type { Witness } from '../harness/witness.ts';
import { Pod } from './pod.ts';
import { Store } from './store.ts';
import { Traffic } from './traffic.ts';

export interface Plan {
  readonly name: 'plain' | 'steered' | 'sharded';
  /** The first two are never ended. */
  readonly pods: string[];
  /** Whether each has a Pod object and `--pod-uid`. */
  readonly knowsPods?: true;
  readonly proxied?: true;
  flags(index: number): Flags;
}

export const PLANS: Plan[] = [
  { name: 'plain', pods: ['a', 'b', 'c', 'd', 'e'], flags: () => ({}) },
  {
    name: 'steered',
    pods: ['f', 'g', 'h', 'i'],
    knowsPods: true,
    proxied: true,
    flags: (index) => ({ priority: index, 'preempt-after': '5s', 'proxy-wait': '5s' }),
  },
  { name: 'sharded', pods: ['j', 'k', 'l', 'm'], knowsPods: true, flags: () => ({ shards: 8 }) },
];

/** One election, with its pods and all that checks them. */
export class Arena {
  readonly trial: Trial;
  readonly witness: Witness | ShardWitness;
  readonly pods: Pod[] = [];
  readonly traffic = new Traffic(this);
  /** The kind of each fault, in order. */
  readonly faults: string[] = [];
  /** Those that succeeded. */
  transfers = 0;
  /** When each pod that was replaced had lost its last process. */
  readonly stoppedAt = new Map<string, number>();

  static async open(scope: Scope, server: ApiServer, plan: Plan): Promise<Arena> {
    const sandbox = await Sandbox.open(scope, server);
    const arena = new Arena(plan, sandbox, await Store.open(scope));
    const { election, account } = sandbox;
    if (plan.knowsPods)
      await account.setRules([
        ...lockRules(election),
        ...lockRules(election, ['leases'], ['patch']),
        READ_PODS,
      ]);
    arena.pods.push(...(await Promise.all(plan.pods.map((_, index) => Pod.start(arena, index)))));
    await arena.settled();
    return arena;
  }

  private constructor(
    readonly plan: Plan,
    readonly sandbox: Sandbox,
    readonly store: Store,
  ) {
    this.trial = new Trial(sandbox);
    this.witness = plan.name === 'sharded' ? new ShardWitness(sandbox.scope) : this.trial.witness;
  }

  settled(): Promise<unknown> {
    const sidecars: Sidecar[] = this.pods.map(({ sidecar }) => sidecar);
    return this.plan.name === 'sharded' ? balanced(sidecars) : elected(sidecars);
  }

  /** The spells of each shard. A plain election is one shard. */
  get ledgers(): Ledger[] {
    return this.witness instanceof ShardWitness ? [...this.witness.ledgers.values()] : [this.witness.ledger];
  }

  violations(): string[] {
    const found = this.witness.violations();
    if (!this.plan.knowsPods) return found;
    return [
      ...found.filter((violation) => !/^(overlap|token):/.test(violation)),
      ...this.ledgers.flatMap((ledger) => this.#byPod(ledger).violations()),
    ];
  }

  /** With `--pod-uid` a spell is a pod's, and no process's: a restart resumes it (rule 17), and the pod's end ends it (15). */
  #byPod({ spells }: Ledger): Ledger {
    const ledger = new Ledger();
    const parties = new Map(spells.map(({ party }) => [party.identity, party]));
    for (const { party, token, seenAt, openAt, promisedUntil } of spells) {
      const end = this.stoppedAt.get(party.identity) ?? Infinity;
      const times = {
        seenAt: Math.min(seenAt, end),
        openAt: Math.min(openAt, end),
        promisedUntil: Math.min(promisedUntil, end),
      };
      ledger.yes(parties.get(party.identity)!, { gate: 'events', token, ...times });
    }
    return ledger;
  }
}
