// Rule 14: one follower marks itself as next in line, so that a free lock draws one claim and not one
// from every candidate. It only orders the attempts: who leads is still decided by compare-and-swap.
import type { MonoMs } from '../../clock.ts';
import { currentStamp, type Stored } from '../../locks/lock.ts';
import { campaigning, dueOrWake, isStale } from './turn.ts';
import type { LockState, Turn } from './types.ts';
import { heldByAnother, storedView } from './verdict.ts';

const DOUBLING_MS = 25;
const DOUBLINGS = 8;
/** kube-apiserver closes a connection that is idle for 90 s. */
const KEEP_WARM_MS = 60_000;

function lastView({ state }: Turn): Stored | null {
  const last = state.locks.at(-1);
  return last === undefined ? null : storedView(last);
}

function nextInLine(turn: Turn): string | null {
  return lastView(turn)?.next ?? null;
}

/** Drawn anew for each holder, or handovers would use up the early candidates and leave the rest in a bunch. */
function jitterUnderHolder(turn: Turn): number {
  const transitions = lastView(turn)?.record?.transitions ?? 0;
  return (turn.me.jitter * (1 + 7919 * (transitions % 1000))) % 1;
}

export function isNextInLine(turn: Turn): boolean {
  return nextInLine(turn) === turn.me.id;
}

/** The one in line reads now and then, so that its claim need not wait for a TLS handshake. */
export function keepAliveDue(turn: Turn, lock: LockState, readAt: MonoMs): boolean {
  return isNextInLine(turn) && lock === turn.state.locks.at(-1) && dueOrWake(turn, readAt + KEEP_WARM_MS);
}

/**
 * How long to leave a free lock to the one in line. Should that one be dead, the share of candidates that
 * have tried doubles every 25 ms, so few collide whatever their number.
 */
export function deferenceMs(turn: Turn): number {
  const { me, state } = turn;
  const next = nextInLine(turn);
  if (next === null || next === me.id || state.locks.some(({ tenure }) => tenure !== null)) return 0;
  return DOUBLING_MS * (1 + Math.max(0, DOUBLINGS + Math.log2(jitterUnderHolder(turn))));
}

/** Takes the place if it is vacant, and leaves it when no longer campaigning. */
export function lineUp(turn: Turn): void {
  const { me, now, state } = turn;
  const lock = state.locks.at(-1);
  const view = lastView(turn);
  if (lock === undefined || view === null) return;

  const running = campaigning(turn);
  const joins = running && view.next === null && lock.watch.kind === 'on' && lock.watch.refusals === 0;
  const leaves = !running && view.next === me.id;
  // Only under a stamped record: a Go holder does not watch, and its next write would conflict.
  if (!(joins || leaves) || currentStamp(view) === null || !heldByAnother(me, lock, now.mono)) {
    state.lineUpAt = null;
    return;
  }
  state.lineUpAt ??= now.mono + (joins ? jitterUnderHolder(turn) * me.retryPeriodMs : 0);
  if (isStale(lock) || !dueOrWake(turn, state.lineUpAt)) return;
  // Not a whole period, or a try that met a renewal would meet the next one too.
  state.lineUpAt = now.mono + 0.6 * me.retryPeriodMs;
  state.pending = { purpose: 'line-up', lock: lock.name, view };
  turn.effects.push({ type: 'swap', lock: lock.name, base: view, change: { next: joins ? me.id : null } });
}
