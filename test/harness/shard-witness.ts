import type { ServerEvent } from './events.ts';
import type { Reply } from './http.ts';
import { Ledger, type Gate, type Party, type Spell, type Yes } from './ledger.ts';
import { sampleAll, Sampler, type WatchOptions } from './sampler.ts';
import type { Scope } from './scope.ts';
import type { Shards } from './shards.ts';
import type { Sidecar } from './sidecar.ts';

export interface ShardWatchOptions extends WatchOptions {
  /** The dead process in the same pod, whose spells this one may go on with (rule 17). */
  resumes?: Sidecar;
}

/** Samples every gate of one member. */
class Observer extends Sampler {
  /** The shards that it has said yes to. Until then, a process that resumes has not ended the spell. */
  readonly #opened = new Set<number>();

  constructor(
    private readonly witness: ShardWitness,
    sidecar: Sidecar,
    readonly party: Party,
    options: WatchOptions,
  ) {
    super(sidecar, '/v1/shards', options, witness.oddities);
  }

  protected takeAnswer({ json }: Reply<Shards>, askedAt: number, seenAt: number) {
    if (json?.held === undefined) return;
    const shut = new Set(this.#opened);
    for (const held of json.held) {
      this.#yes(held.shard, this.answered(held, askedAt, seenAt));
      this.#opened.add(held.shard);
      shut.delete(held.shard);
    }
    for (const shard of shut) this.witness.ledgerOf(shard).no(this.party, askedAt, seenAt);
  }

  protected takeEvent({ event, data }: ServerEvent) {
    if (event === 'status') return this.#takeSlot('events', data);
    for (const { shard, token, validUntil } of (data as Shards).held)
      this.#yes(shard, this.written('events', token, validUntil));
  }

  protected readFiles() {
    const readAt = performance.now();
    for (const name of ['shards', 'leader'] as const) {
      for (const line of this.file(name)?.match(/[^\n]+\n?/g) ?? []) {
        const [, seconds, token, shard] = /^(\d+) (\d+) (\d+)\n$/.exec(line) ?? [];
        if (shard)
          this.#yes(Number(shard), this.written(`${name} file`, token, Number(seconds) * 1000, readAt));
        else this.malformed(`${name} file`, line);
      }
    }
    const text = this.file('status.json');
    try {
      if (text !== undefined) this.#takeSlot('status.json', JSON.parse(text), readAt);
    } catch {
      this.malformed('status.json', text!);
    }
  }

  /** A member's own status says yes only for a slot, which it must name. */
  #takeSlot(gate: Gate, status: any, readAt?: number) {
    const { isLeader, state, token, validUntil, shard } = status;
    const signs = [state === 'leader', token !== null, validUntil !== null, typeof shard === 'number'];
    if (signs.some((sign) => sign !== isLeader)) this.malformed(gate, JSON.stringify(status));
    else if (isLeader) this.#yes(shard, this.written(gate, token, validUntil, readAt));
  }

  #yes(shard: number, yes: Yes) {
    this.witness.ledgerOf(shard).yes(this.party, yes);
  }
}

/** The `Witness` of a sharded election: it judges each shard as an election of its own. */
export class ShardWitness {
  /** The last answer of each gate that contradicted itself. */
  readonly oddities = new Map<string, string>();
  readonly ledgers = new Map<number, Ledger>();
  readonly #observers = new Map<Sidecar, Observer>();

  constructor(scope: Scope) {
    scope.defer(() => this.#observers.forEach((observer) => observer.stop()));
  }

  /** Takes a member that has started. */
  watch(sidecar: Sidecar, options: ShardWatchOptions = {}): Sidecar {
    const party = options.resumes ? this.#partyOf(options.resumes) : { identity: sidecar.identity };
    this.#observers.set(sidecar, new Observer(this, sidecar, party, options).start());
    if (options.waived) this.waive(sidecar);
    return sidecar;
  }

  /** From here on only its open gates count: for a step-down with `?delay=`, or a pod that has stopped. */
  waive(sidecar: Sidecar): void {
    this.#partyOf(sidecar).waivedFrom = 0n;
  }

  ledgerOf(shard: number): Ledger {
    if (!this.ledgers.has(shard)) this.ledgers.set(shard, new Ledger());
    return this.ledgers.get(shard)!;
  }

  /** Of every shard. Those of one shard are in order of their tokens. */
  get spells(): (Spell & { shard: number })[] {
    return [...this.ledgers].flatMap(([shard, { spells }]) => spells.map((spell) => ({ ...spell, shard })));
  }

  spellsOf(sidecar: Sidecar) {
    return this.spells.filter(({ party }) => party === this.#partyOf(sidecar));
  }

  /** Each starts with its kind: `overlap:`, `token:`, `reopened:` or `malformed:`. */
  violations(): string[] {
    const found = [...this.ledgers].flatMap(([shard, ledger]) =>
      ledger.violations().map((violation) => `${violation}, on shard ${shard}`),
    );
    return [...found, ...this.oddities.values()];
  }

  /** Looks at every gate once more, and throws on any violation so far, or if it has never seen an owner. */
  async check(): Promise<void> {
    await sampleAll(this.#observers.values());
    const violations = this.violations();
    if (violations.length > 0) throw new Error(`The witness saw:\n${violations.join('\n')}`);
    if (this.spells.length === 0) throw new Error('The witness saw no owner, so it shows nothing');
  }

  #partyOf(sidecar: Sidecar): Party {
    const observer = this.#observers.get(sidecar);
    if (!observer) throw new Error(`${sidecar.identity} is not being watched`);
    return observer.party;
  }
}
