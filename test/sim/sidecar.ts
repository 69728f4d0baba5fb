// Drives the election's real state machine on a simulated host, and plays the app that reads its gate.
import { type Instant, msLeft } from '../../src/clock.ts';
import { initialState, step } from '../../src/election/machine/step.ts';
import { type Summary, summaryOf } from '../../src/election/machine/summary.ts';
import type { Effect, Event } from '../../src/election/machine/events.ts';
import { validForMs } from '../../src/election/status.ts';
import type { LockName } from '../../src/locks/lock.ts';
import { SimulatedDriver } from './driver.ts';
import { Violation } from './referee.ts';
import { asVersion1Reads, asVersion1Writes } from './version-1.ts';

export class SimulatedSidecar extends SimulatedDriver<Event> {
  state = initialState();
  /** The locks that it has been told to hold. */
  locks: readonly LockName[] = this.host.member.locks;
  /** Null while there is no spell, since it then gives no yes. */
  #summary: Summary | null = null;
  #said = '';
  #firstDeadline = Infinity;
  #openToken: bigint | null = null;
  #heldToken: bigint | null = null;

  leads() {
    return this.#openToken !== null;
  }

  seen(lock: LockName) {
    const known = this.state.locks.find(({ name }) => name === lock);
    return known && (known.view?.version ?? null);
  }

  findLegacyLock() {
    if (this.locks.includes('configmaps')) return;
    this.dispatch({ type: 'locks', names: ['configmaps', ...this.locks], lockError: null });
  }

  /** As when `auto` finds two legacy locks. */
  obstruct(lockError: string | null) {
    this.dispatch({ type: 'locks', names: this.locks, lockError });
  }

  hold(forMs: number) {
    this.sample();
    const token = this.#openToken;
    if (token === null || this.#heldToken !== null) return;
    this.#heldToken = token;
    this.dispatch({ type: 'hold', token, change: 1 });
    this.host.later(this, forMs, () => {
      this.#heldToken = null;
      this.host.world.referee.waive(this, 'hold');
      this.dispatch({ type: 'hold', token, change: -1 });
    });
  }

  protected hasSpell() {
    return this.state.spell !== null;
  }

  protected take(event: Event, now: Instant) {
    const { timeline, referee } = this.host.world;
    // An app may have read the gate in the instant before.
    this.readGates();
    if (event.type === 'locks') this.locks = event.names;
    const { state, effects, wakeAt } = step(this.me, this.state, event, now);
    const before = this.#summary;
    this.state = state;
    this.#summary = state.spell && summaryOf(this.me, state, now.mono);
    if (timeline.lines) this.#trace(now);
    if (this.#summary?.state === 'leader' && this.#summary.deadline?.mono !== before?.deadline?.mono)
      referee.lastLedAt = timeline.now;
    this.readGates();
    for (const effect of effects) this.#run(effect);
    return wakeAt;
  }

  #trace(now: Instant) {
    const { state, token, reason } = summaryOf(this.me, this.state, now.mono);
    const gist = `${state} ${token}`;
    if (gist !== (this.#said || 'unknown null')) {
      this.host.world.timeline.say(
        this.id,
        state === 'leader' ? `LEADER with token ${token}` : `${state}: ${reason}`,
      );
    }
    this.#said = gist;
  }

  protected readGates() {
    const summary = this.#summary;
    if (summary === null) {
      this.#openToken = null;
      return false;
    }
    const { token, heldUntil } = summary;
    const { member, world } = this.host;
    const now = this.host.now();
    if (token === this.#heldToken && msLeft(heldUntil!, now) > 0) {
      world.referee.promise(this, 'hold', this.locks, msLeft(heldUntil!, now) / member.clockRate);
    }
    const leftMs = validForMs(summary, now);
    if (leftMs === 0) {
      this.#openToken = null;
      return summary.state === 'leader';
    }
    if (token !== this.#openToken) {
      world.referee.opened(this, this.locks, token!);
      this.#firstDeadline = summary.deadline!.mono;
    }
    world.referee.promise(this, 'gate', this.locks, leftMs / member.clockRate);
    if (now.mono > this.#firstDeadline) world.referee.lastSteadyAt = world.timeline.now;
    this.#openToken = token;
    return false;
  }

  protected override reads<T extends { kind: string }>(outcome: T) {
    return this.host.member.kind === 'old-sidecar' ? asVersion1Reads(outcome) : outcome;
  }

  #run(effect: Effect) {
    switch (effect.type) {
      case 'swap':
        return this.request(effect, () => this.#swap(effect));
      case 'watch-pod':
        return this.watchPods(effect.pod === null ? [] : [effect.pod]);
      case 'shut-gates':
        return this.shutGates((all) => this.dispatch({ type: 'gates-shut', token: effect.token, all }));
      case 'spell-ended':
        return;
      case 'notice':
        if (effect.notice.kind === 'winding-down' && effect.notice.reason !== 'transfer')
          this.host.world.referee.ownMoves++;
        return this.runCommon(effect);
      default:
        return this.runCommon(effect);
    }
  }

  #swap({ lock, base, change }: Extract<Effect, { type: 'swap' }>) {
    const { member, world } = this.host;
    const present = world.storage.read(lock);
    // The whole object goes back, with all that an older sidecar does not understand.
    const whole = present.kind === 'stored' && present.version === base.version ? present : base;
    const outcome = world.storage.swap(
      this.id,
      lock,
      whole,
      member.kind === 'old-sidecar' ? asVersion1Writes(change) : change,
    );
    const [from, to] = [base.record?.holder, change.record?.holder];
    if (
      outcome.kind === 'stored' &&
      from &&
      to &&
      from !== to &&
      base.frozen !== null &&
      this.locks.length === 1
    ) {
      throw new Violation('frozen', `${this.id} claims a lock that is frozen`);
    }
    return outcome;
  }
}
