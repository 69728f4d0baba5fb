// Drives the shards' real state machine on a simulated host, and plays the app that reads its gates.
import { type Instant, msLeft } from '../../src/clock.ts';
import { formatRanges } from '../../src/ranges.ts';
import { deadlineOf, hasLapsed, shownDeadline } from '../../src/shards/machine/gates.ts';
import { initialState, step } from '../../src/shards/machine/step.ts';
import type { Effect, Event, ShardCandidate } from '../../src/shards/machine/types.ts';
import { SimulatedDriver } from './driver.ts';
import { type Shard, Violation } from './referee.ts';

export class SimulatedMember extends SimulatedDriver<Event> {
  state = initialState();
  /** The token of each shard whose gate said yes when it was last read. */
  readonly open = new Map<number, bigint>();
  readonly #me = this.me as ShardCandidate;
  readonly #scopes: Shard[] = Array.from({ length: this.#me.shards }, (_, shard) => ({
    count: this.#me.shards,
    shard,
  }));
  #held: { shard: number; token: bigint } | null = null;
  #firstDeadline = Infinity;
  #spelled: number[] = [];

  leads() {
    return this.open.size > 0;
  }

  seen() {
    return this.state.lock?.view?.version ?? null;
  }

  hold(forMs: number) {
    this.sample();
    const [shard, token] = [...this.open].at(-1) ?? [];
    if (shard === undefined || token === undefined || this.#held !== null) return;
    this.#held = { shard, token };
    this.dispatch({ type: 'hold', shard, token, change: 1 });
    this.host.later(this, forMs, () => {
      this.#held = null;
      this.host.world.referee.waive(this, 'hold');
      this.dispatch({ type: 'hold', shard, token, change: -1 });
    });
  }

  protected hasSpell() {
    this.#spelled = [...this.state.spells.keys()];
    return this.#spelled.length > 0;
  }

  /** A waiver covers only the shards that have a spell. */
  protected override waive() {
    for (const shard of this.#spelled) this.host.world.referee.waive(this, 'gate', this.#scopes[shard]);
  }

  protected take(event: Event, now: Instant) {
    const before = this.state;
    const { state, effects, wakeAt } = step(this.#me, before, event, now);
    this.state = state;
    // What a gate promises changes only with these, or with a clock, after which the host has it read.
    if (state.spells !== before.spells || state.lastWrite !== before.lastWrite) this.readGates();
    if (state.lastWrite !== before.lastWrite && this.leads())
      this.host.world.referee.lastLedAt = this.host.world.timeline.now;
    for (const effect of effects) this.#run(effect);
    return wakeAt;
  }

  protected readGates() {
    const { member, world } = this.host;
    const { referee } = world;
    const now = this.host.now();
    const deadline = deadlineOf(this.#me, this.state)!;
    for (const shard of this.open.keys()) if (!this.state.spells.has(shard)) this.open.delete(shard);
    for (const [shard, spell] of this.state.spells) {
      const { token } = spell;
      const scope = this.#scopes[shard];
      if (scope === undefined) throw new Violation('overlap', `${this.id} has a shard of another count`);
      if (this.#held?.shard === shard && this.#held.token === token && msLeft(deadline, now) > 0) {
        referee.promise(this, 'hold', scope, msLeft(deadline, now) / member.clockRate);
      }
      const leftMs = spell.drain === null ? msLeft(shownDeadline(deadline, spell), now) : 0;
      if (leftMs <= 0) {
        this.open.delete(shard);
        continue;
      }
      if (this.open.size === 0) this.#firstDeadline = deadline.mono;
      if (this.open.get(shard) !== token) referee.opened(this, scope, token);
      referee.promise(this, 'gate', scope, leftMs / member.clockRate);
      this.open.set(shard, token);
    }
    if (this.open.size > this.#me.maxShards)
      throw new Violation('overlap', `${this.id} has more shards than it may`);
    if (this.leads() && now.mono > this.#firstDeadline) referee.lastSteadyAt = world.timeline.now;
    return hasLapsed(this.#me, this.state, now);
  }

  #run(effect: Effect) {
    const { storage, timeline } = this.host.world;
    switch (effect.type) {
      case 'patch':
        return this.request(effect, () => storage.patch(this.id, effect.lock, effect.patch));
      case 'watch-pods':
        return this.watchPods(effect.pods);
      case 'shut-gates':
        return this.shutGates((all) => this.dispatch({ type: 'gates-shut', batch: effect.batch, all }));
      case 'spells-began':
        if (timeline.lines)
          timeline.say(
            this.id,
            `OPENS ${effect.shards.map((shard) => `${shard} with token ${this.open.get(shard)}`).join(', ')}`,
          );
        return;
      case 'spells-ended':
        if (effect.cause === 'rebalance') this.host.world.referee.ownMoves++;
        if (timeline.lines) timeline.say(this.id, `ends ${formatRanges(effect.shards)}: ${effect.cause}`);
        return;
      default:
        return this.runCommon(effect);
    }
  }
}
