// The driver of one member: gives the shards' machine a clock and its Lease, and tells the outputs.
import { randomBytes } from 'node:crypto';
import type { Instant, MonoMs } from '../clock.ts';
import { changesBetween } from '../election/changes.ts';
import { Driver, type DriverOptions, type Outcome } from '../election/driver.ts';
import { openHold } from '../election/hold.ts';
import type { Summary } from '../election/machine/summary.ts';
import { heldAt, type ShardsStatus, type Status, statusAt } from '../election/status.ts';
import {
  type Details,
  type Election,
  type ElectionChange,
  hasSlots,
  type Hold,
  type KnownLock,
  type Sharding,
} from '../election/view.ts';
import type { PatchableLock } from '../locks/patch.ts';
import { hasLapsed } from './machine/gates.ts';
import { tableIn } from './machine/members.ts';
import { initialState, step } from './machine/step.ts';
import type { Effect, Event, ShardCandidate, State } from './machine/types.ts';
import { shardsAt, summaryOfShard } from './status.ts';

export interface ShardElectorOptions extends DriverOptions<PatchableLock> {
  readonly sharding: Sharding;
}

export class ShardElector extends Driver<Event, PatchableLock> implements Election {
  readonly sharding: Sharding;
  readonly #me: ShardCandidate;
  #state: State = initialState();
  /** Of the member as a whole. */
  #summary: Summary;

  constructor(options: ShardElectorOptions) {
    super(options);
    const { subject, timings, sharding } = options;
    this.sharding = sharding;
    const { identity, address } = subject;
    // Shorter than a UUID, since every renewal of every member carries all the entries.
    const id = randomBytes(9).toString('base64url');
    this.#me = {
      ...timings,
      identity,
      address,
      id,
      jitter: Math.random(),
      shards: sharding.count,
      maxShards: sharding.maxShards,
    };
    this.#summary = this.#summarize(this.clock().mono);
    this.loop.dispatch({ type: 'tick' });
  }

  status(asked?: number): Status {
    const now = this.#now();
    const shard = asked ?? this.#slot();
    // The member as a whole is no gate: an app that took it for one would write in every replica.
    const summary = shard === null ? this.#summary : summaryOfShard(this.#me, this.#state, shard, now.mono);
    const status = statusAt(this.subject, summary, now);
    return { ...status, shard: asked ?? (status.isLeader ? shard : null) };
  }

  shards(): ShardsStatus {
    const now = this.#now();
    return shardsAt(this.subject, this.#me, this.#state, now);
  }

  details(): Details {
    return { ...this.#summary, id: this.#me.id };
  }

  locks(): readonly KnownLock[] {
    const { lock } = this.#state;
    return lock === null ? [] : [{ name: lock.name, view: lock.view }];
  }

  hold(asked?: number): Hold | null {
    const { isLeader, shard = null } = this.status(asked);
    const token = shard === null ? undefined : this.#state.spells.get(shard)?.token;
    if (!isLeader || shard === null || token === undefined) return null;
    return openHold(
      (change) => this.loop.dispatch({ type: 'hold', shard, token, change }),
      () => {
        const now = this.clock();
        const summary = summaryOfShard(this.#me, this.#state, shard, now.mono);
        return summary.token === token ? heldAt(summary, now) : null;
      },
    );
  }

  /** With `--max-shards 1`, a question that names no shard is about the one that we have. */
  #slot(): number | null {
    const [shard = null] = hasSlots(this.sharding) ? this.#state.spells.keys() : [];
    return shard;
  }

  /** A lapse is taken in at once, so that no clock step can undo it (rule 1). */
  #now(): Instant {
    const now = this.clock();
    if (hasLapsed(this.#me, this.#state, now)) this.loop.dispatch({ type: 'tick' });
    return now;
  }

  #summarize(now: MonoMs): Summary {
    const summary = summaryOfShard(this.#me, this.#state, null, now);
    const { size } = this.#state.spells;
    if (size === 0) return summary;
    const draining = [...this.#state.spells.values()].every(({ drain }) => drain !== null);
    const reason = `${draining ? 'handing over' : 'holding'} ${size} of ${this.sharding.count} shards`;
    return { ...summary, state: draining ? 'draining' : 'follower', reason };
  }

  protected advance(event: Event, now: Instant): Outcome {
    const [before, summaryBefore] = [this.#state, this.#summary];
    const { state, effects, wakeAt } = step(this.#me, before, event, now);
    this.#state = state;
    this.#summary = this.#summarize(now.mono);
    const changes = [
      ...effects.flatMap((effect) => this.#run(effect) ?? []),
      ...changesBetween(summaryBefore, this.#summary),
    ];
    if (state.spells.size > 0 && (state.spells !== before.spells || state.lastWrite !== before.lastWrite))
      changes.push({ type: 'renewed' });
    if (tableIn(state)?.text !== tableIn(before)?.text) changes.push({ type: 'holder-changed' });
    return { changes, wakeAt: state.finished ? 'finished' : wakeAt };
  }

  /** Returns the change, if the effect is one to pass on. */
  #run(effect: Effect): ElectionChange | void {
    switch (effect.type) {
      case 'read':
      case 'create':
      case 'watch':
        return this.io.run(effect);
      case 'patch':
        return this.io.send(effect.lock, (lock) => lock.patch(effect.patch, effect.timeoutMs));
      case 'shut-gates':
        this.shutOuterGates((all) => ({ type: 'gates-shut', batch: effect.batch, all }));
        return { type: 'draining' };
      case 'watch-pods':
        return { type: 'pods-wanted', pods: effect.pods };
      case 'spells-began':
        return { ...effect, type: 'began' };
      case 'spells-ended':
        return { ...effect, type: 'ended' };
      case 'notice':
        return effect;
    }
  }
}
