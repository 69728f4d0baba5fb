// The election as a pure state machine: no I/O, no timers, no clock of its own.
//
// It promises that two candidates never hold a valid yes at once. It does not stop an app that stalls after
// its check, nor survive a forged release or clocks of very different rates: docs/guarantees.md has the
// limits, and the rules that the comments here cite by number.
import type { LockName } from '../../locks/lock.ts';
import type { Instant } from '../../clock.ts';
import { applyToCandidacy, FRESH_CANDIDACY } from './candidacy.ts';
import { onHolderPod } from './early.ts';
import { isNewer, unfollowed } from './following.ts';
import { observe } from './observe.ts';
import { plan } from './plan.ts';
import { onDoubtedEvent } from './rollback.ts';
import { acknowledgeWatchedClaim, onReply } from './replies.ts';
import { endSpell, endSpellIfLapsed, handOver } from './spell.ts';
import { endWaitIfServed } from './tenure.ts';
import type { Effect, Event, Stepped } from './events.ts';
import type { Candidate, LockState, State, Turn } from './types.ts';
import { onWatchEnded, onWatchEvent } from './watching.ts';

/** Does nothing until a `locks` event names what to hold. */
export function initialState(): State {
  return {
    ...FRESH_CANDIDACY,
    locks: [],
    lockError: 'choosing the lock',
    pending: null,
    counter: 1,
    spell: null,
    opensFrom: 0,
    promisedUntil: -Infinity,
    renewFrom: 0,
    noteAt: null,
    noteRetryAt: -Infinity,
    holderPod: null,
    inheritedUntil: -Infinity,
    offerFrom: -Infinity,
    downSince: null,
    move: null,
    challenge: null,
    preemptibleAt: -Infinity,
    dismissed: null,
    seenTransfer: null,
    askedTransfer: null,
    proxyAddress: null,
    hasClients: false,
    finished: false,
  };
}

function unreadLock(name: LockName): LockState {
  return {
    ...unfollowed(name),
    graceUntil: -Infinity,
    predecessorId: null,
    freeSince: null,
    lastHolder: null,
    history: [],
    tenure: null,
    lastWrite: null,
  };
}

/** The caller reads `now` before it sends any of the effects, since validity runs from that reading. */
export function step(me: Candidate, before: State, event: Event, now: Instant): Stepped<State, Effect> {
  if (before.finished) return { state: before, effects: [], wakeAt: Infinity };
  const state = { ...before, locks: before.locks.map((lock) => ({ ...lock })) };
  const turn: Turn = { me, now, state, effects: [], wakeAt: Infinity };
  // First, so that no late reply can extend a spell that has lapsed (rule 1).
  endSpellIfLapsed(turn);
  for (const lock of state.locks) endWaitIfServed(turn, lock);
  apply(turn, event);
  plan(turn);
  return turn;
}

function apply(turn: Turn, event: Event): void {
  const { state } = turn;
  const { spell } = state;
  switch (event.type) {
    case 'tick':
      return;
    case 'locks':
      return setLocks(turn, event.names, event.lockError);
    case 'reply':
      return onReply(turn, event.outcome);
    case 'watched': {
      const lock = lockNamed(state, event.lock);
      onWatchEvent(turn, lock, event.snapshot);
      if (lock.doubtedWatch !== null) return onDoubtedEvent(lock, event.snapshot);
      if (!isNewer(lock, event.snapshot)) return;
      observe(turn, lock, event.snapshot);
      return acknowledgeWatchedClaim(turn, lock);
    }
    case 'watch-ended': {
      const lock = lockNamed(state, event.lock);
      return onWatchEnded(turn, lock, event.failure, lock.tenure !== null);
    }
    case 'hold':
      if (spell?.token === event.token) state.spell = { ...spell, holds: spell.holds + event.change };
      return;
    case 'gates-shut':
      if (spell?.token === event.token && spell.drain !== null) {
        state.spell = { ...spell, drain: { ...spell.drain, gates: event.all ? 'shut' : 'stuck' } };
      }
      return;
    case 'step-down':
      return handOver(turn, 'step-down', event.delayMs, event.cooldownMs);
    case 'pause':
    case 'resume':
    case 'state-dir':
    case 'in-pod':
      return applyToCandidacy(state, event, turn.now.mono);
    case 'app-health':
      state.appHealthy = event.healthy;
      // An app that stops with its pod must not shorten --release-delay.
      if (!event.healthy && state.stoppingSince === null) handOver(turn, 'app-unhealthy', null, 0);
      return;
    case 'own-pod':
      applyToCandidacy(state, event, turn.now.mono);
      // After a deletion by force no report will come, so every renewal would only put the successor off.
      if (event.news === 'gone') endSpell(turn, 'pod-deleted');
      return;
    case 'holder-pod':
      return onHolderPod(turn, event.uid, event.report);
    case 'transfer':
      state.askedTransfer = { id: event.id, to: event.to };
      state.noteRetryAt = turn.now.mono;
      return;
    case 'proxy':
      state.proxyAddress = event.address;
      return;
    case 'clients':
      state.hasClients = event.present;
      return;
    case 'stop':
      state.stoppingSince ??= turn.now.mono;
      return handOver(turn, 'stopped', event.delayMs, 0);
  }
}

function lockNamed(state: State, name: LockName): LockState {
  const lock = state.locks.find((each) => each.name === name);
  if (lock === undefined) throw new Error(`${name} is not one of the election's locks`);
  return lock;
}

/** Rule 11: a lock is never dropped, and a new one shuts the gate until it is held too. */
function setLocks(turn: Turn, names: readonly LockName[], lockError: string | null): void {
  const { state } = turn;
  const added = names.filter((name) => !state.locks.some((lock) => lock.name === name));
  if (added.length > 0 || lockError !== null) endSpell(turn, 'locks-changed');
  state.locks = [...added.map(unreadLock), ...state.locks];
  state.lockError = lockError;
}
