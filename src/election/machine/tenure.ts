// The phases of a tenure: claiming, waiting (rule 6), acquired.
import { after, msLeft } from '../../clock.ts';
import type { LeaderRecord } from '../../locks/lock.ts';
import type { LockState, Tenure, Turn } from './types.ts';

/** The wait of rule 6 that this tenure has yet to finish, in full; 0 if there is none. */
export function unservedWaitMs(tenure: Tenure | null): number {
  return tenure === null || tenure.phase === 'acquired' ? 0 : tenure.waitMs;
}

/** Rule 6: the wait runs from now, since the claim may have landed long after it was sent. */
export function onClaimLanded(turn: Turn, lock: LockState): void {
  const { tenure } = lock;
  if (tenure?.phase !== 'claiming') return;
  const { firstCounter, giveUpAt, resumedToken, waitMs } = tenure;
  lock.tenure = {
    firstCounter,
    giveUpAt,
    resumedToken,
    phase: 'waiting',
    waitMs,
    until: turn.now.mono + waitMs,
  };
  endWaitIfServed(turn, lock);
}

export function endWaitIfServed({ now }: Turn, lock: LockState): void {
  const { tenure } = lock;
  if (tenure?.phase !== 'waiting' || now.mono < tenure.until) return;
  const { firstCounter, giveUpAt, resumedToken } = tenure;
  lock.tenure = { firstCounter, giveUpAt, resumedToken, phase: 'acquired' };
}

/** From here on our record is a stranger's, which we wait out like anybody else. */
export function abandon(lock: LockState): void {
  lock.tenure = null;
  lock.lastWrite = null;
}

/** Rule 6: while our last write is valid, nobody else can have led, whatever became of the record. */
export function restorable({ me, now }: Turn, { lastWrite }: LockState): LeaderRecord | null {
  if (lastWrite === null || lastWrite.stamp.waiting) return null;
  return msLeft(after(lastWrite.sent, me.renewDeadlineMs), now) > 0 ? lastWrite.record : null;
}
