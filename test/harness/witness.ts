import type { ServerEvent } from './events.ts';
import type { Reply } from './http.ts';
import { Ledger, type Gate, type Party, type Spell } from './ledger.ts';
import { sampleAll, Sampler, type WatchOptions } from './sampler.ts';
import type { Scope } from './scope.ts';
import type { Sidecar, Status } from './sidecar.ts';

export type { WatchOptions };

/** Samples every gate of one process. */
class Observer extends Sampler implements Party {
  readonly identity: string;
  waivedFrom?: bigint;
  readonly #ledger: Ledger;

  constructor(witness: Witness, sidecar: Sidecar, options: WatchOptions) {
    super(sidecar, '/v1/leader', options, witness.oddities);
    this.identity = sidecar.identity;
    this.#ledger = witness.ledger;
    if (options.waived) this.waivedFrom = 0n;
  }

  protected takeAnswer(reply: Reply<Status>, askedAt: number, seenAt: number) {
    // Anything but a status is no answer: the process is past a limit.
    if (typeof reply.json?.isLeader !== 'boolean') return;
    const status = this.#consistent('http', reply.json);
    if ((reply.status === 200) !== status.isLeader) this.malformed('http', `${reply.status} ${reply.text}`);
    if (status.token === null) this.#ledger.no(this, askedAt, seenAt);
    else this.#ledger.yes(this, this.answered(status, askedAt, seenAt));
  }

  protected takeEvent({ data }: ServerEvent) {
    this.#takeWritten('events', data);
  }

  protected readFiles() {
    const readAt = performance.now();
    const line = this.file('leader');
    const [, seconds, token] = /^(\d+) (\d+)\n?$/.exec(line ?? '') ?? [];
    if (token) this.#ledger.yes(this, this.written('leader file', token, Number(seconds) * 1000, readAt));
    else if (line !== undefined) this.malformed('leader file', line);

    const text = this.file('status.json');
    if (text === undefined) return;
    try {
      this.#takeWritten('status.json', JSON.parse(text), readAt);
    } catch {
      this.malformed('status.json', text);
    }
  }

  #takeWritten(gate: Gate, status: Status, readAt?: number) {
    const { token, validUntil } = this.#consistent(gate, status);
    if (token !== null) this.#ledger.yes(this, this.written(gate, token, validUntil, readAt));
  }

  /** An app may go by any one of these fields. */
  #consistent(gate: Gate, status: Status): Status {
    const { isLeader, state, holder, identity, token, validUntil } = status;
    const signs = [state === 'leader', holder === identity, token !== null, validUntil !== null];
    if (signs.some((sign) => sign !== isLeader)) this.malformed(gate, JSON.stringify(status));
    return status;
  }
}

/** Watches the gates of all the sidecars of one election, for overlapping promises and tokens that do not rise. */
export class Witness {
  readonly ledger = new Ledger();
  /** The last answer of each gate that contradicted itself. */
  readonly oddities = new Map<string, string>();
  readonly #observers = new Map<Sidecar, Observer>();

  constructor(scope: Scope) {
    scope.defer(() => this.#observers.forEach((observer) => observer.stop()));
  }

  /** Takes a sidecar that has started. */
  watch(sidecar: Sidecar, options: WatchOptions = {}): Sidecar {
    this.#observers.set(sidecar, new Observer(this, sidecar, options).start());
    return sidecar;
  }

  /** Call it before a step-down with `?delay=`. It covers the sidecar's later spells too. */
  waive(sidecar: Sidecar): void {
    const observer = this.#observers.get(sidecar);
    if (!observer) throw new Error(`${sidecar.identity} is not being watched`);
    observer.waivedFrom ??= this.spellsOf(sidecar).at(-1)?.token ?? 0n;
  }

  /** In order of their tokens. */
  get spells(): Spell[] {
    return this.ledger.spells;
  }

  spellsOf(sidecar: Sidecar): Spell[] {
    return this.spells.filter(({ party }) => party === this.#observers.get(sidecar));
  }

  /** Each starts with its kind: `overlap:`, `token:`, `reopened:` or `malformed:`. */
  violations(): string[] {
    return [...this.ledger.violations(), ...this.oddities.values()];
  }

  /** Looks at every gate once more, and throws on any violation so far, or if it has never seen a leader. */
  async check(): Promise<void> {
    await sampleAll(this.#observers.values());
    const violations = this.violations();
    if (violations.length > 0) throw new Error(`The witness saw:\n${violations.join('\n')}`);
    if (this.spells.length === 0) throw new Error('The witness saw no leader, so it shows nothing');
  }
}
