// One member of a sharded election, as a pure state machine: no I/O, no timers, no clock of its own.
//
// It promises that two members never hold a valid yes for one shard at once, within the same limits as a plain
// election: docs/guarantees.md has them, and the rules that the comments here cite by number.
import type { Instant } from '../../clock.ts';
import { applyToCandidacy, FRESH_CANDIDACY } from '../../election/machine/candidacy.ts';
import { withReport } from '../../election/machine/early.ts';
import type { Stepped } from '../../election/machine/events.ts';
import { isNewer, unfollowed } from '../../election/machine/following.ts';
import { onDoubtedEvent } from '../../election/machine/rollback.ts';
import { onWatchEnded, onWatchEvent } from '../../election/machine/watching.ts';
import { changeSpells, endSpells, endSpellsIfLapsed, handOverAll } from './gates.ts';
import { ownMember, tableIn } from './members.ts';
import { observe } from './observe.ts';
import { plan } from './plan.ts';
import { onReply } from './replies.ts';
import type { Effect, Event, ShardCandidate, State, Turn } from './types.ts';

/** Does nothing until a `locks` event names the Lease or the local lock. */
export function initialState(): State {
  return {
    ...FRESH_CANDIDACY,
    lock: null,
    found: { kind: 'unread' },
    heardAt: {},
    epoch: null,
    doubt: null,
    joinedEpoch: null,
    pending: null,
    counter: 1,
    lastWrite: null,
    spells: new Map(),
    opensFrom: 0,
    promisedUntil: new Map(),
    batch: 0,
    renewFrom: 0,
    choresSince: null,
    predecessorId: null,
    inheritedUntil: -Infinity,
    offerFrom: -Infinity,
    resumedTokens: new Map(),
    watchedPods: [],
    downSince: null,
    unfitUntil: -Infinity,
    finished: false,
  };
}

/** The caller reads `now` before it sends any of the effects, since validity runs from that reading. */
export function step(me: ShardCandidate, before: State, event: Event, now: Instant): Stepped<State, Effect> {
  if (before.finished) return { state: before, effects: [], wakeAt: Infinity };
  const state = { ...before, lock: before.lock && { ...before.lock } };
  const turn: Turn = { me, now, state, effects: [], wakeAt: Infinity };
  // First, so that no late reply can extend a spell that has lapsed (rule 1).
  endSpellsIfLapsed(turn);
  apply(turn, event);
  plan(turn);
  return turn;
}

function apply(turn: Turn, event: Event): void {
  const { me, now, state } = turn;
  const { lock } = state;
  switch (event.type) {
    case 'tick':
    // Shards have no transfer and no proxy.
    case 'transfer':
    case 'proxy':
    case 'clients':
      return;
    case 'locks':
      state.lock ??= unfollowed(event.names.at(-1) ?? 'leases');
      return;
    case 'reply':
      if (lock !== null) onReply(turn, lock, event.outcome);
      return;
    case 'watched':
      if (lock === null) return;
      onWatchEvent(turn, lock, event.snapshot);
      if (lock.doubtedWatch !== null) onDoubtedEvent(lock, event.snapshot);
      else if (isNewer(lock, event.snapshot)) observe(turn, lock, event.snapshot);
      return;
    case 'watch-ended':
      if (lock !== null) onWatchEnded(turn, lock, event.failure, ownMember(me, tableIn(state)) !== null);
      return;
    case 'hold':
      return changeSpells(turn, (spell, shard) =>
        shard === event.shard && spell.token === event.token
          ? { ...spell, holds: spell.holds + event.change }
          : spell,
      );
    case 'gates-shut':
      return changeSpells(turn, (spell) =>
        spell.drain?.batch === event.batch
          ? { ...spell, drain: { ...spell.drain, gates: event.all ? 'shut' : 'stuck' } }
          : spell,
      );
    case 'pause':
    case 'resume':
    case 'state-dir':
    case 'in-pod':
      return applyToCandidacy(state, event, now.mono);
    case 'own-pod':
      applyToCandidacy(state, event, now.mono);
      if (event.news === 'gone') endSpells(turn, 'pod-deleted');
      return;
    case 'holder-pod':
      state.watchedPods = state.watchedPods.map((pod) =>
        pod.ref.uid === event.uid ? withReport(pod, event.report) : pod,
      );
      return;
    case 'step-down':
      return handOverAll(turn, 'step-down', event.delayMs, event.cooldownMs);
    case 'app-health':
      state.appHealthy = event.healthy;
      if (!event.healthy && state.stoppingSince === null) handOverAll(turn, 'app-unhealthy', null, 0);
      return;
    case 'stop':
      state.stoppingSince ??= now.mono;
      return handOverAll(turn, 'stopped', event.delayMs, 0);
  }
}
