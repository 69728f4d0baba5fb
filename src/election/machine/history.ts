// The last changes of holder. Each claim adds its own entry, so the history costs no request.
import { historyText } from '../../locks/annotations.ts';
import type { Stored } from '../../locks/lock.ts';
import { type Handover, HISTORY_LENGTH, type HistoryEntry } from '../../locks/notes.ts';
import type { LockState, Turn } from './types.ts';
import { verdictOn } from './verdict.ts';

/** The note that came with this release. */
export function currentHandover({ record, handover }: Stored): Handover | null {
  return record?.holder === '' && handover?.transitions === record.transitions ? handover : null;
}

function reasonForClaim({ me }: Turn, lock: LockState, view: Stored): string {
  const verdict = verdictOn(me, lock);
  if (verdict === 'held') return lock.freeSince === null ? 'expired' : 'pod-stopped';
  if (verdict === 'released') return currentHandover(view)?.reason ?? 'released';
  return !view.record?.transitions && lock.lastHolder === null ? 'new-lock' : 'lock-lost';
}

export function historyWithClaim(turn: Turn, lock: LockState, view: Stored): HistoryEntry[] {
  const handover = currentHandover(view);
  const from = view.record?.holder || (handover?.from ?? lock.lastHolder);
  const successor = handover?.successor ?? null;
  const entry = {
    from: from && historyText(from),
    to: historyText(turn.me.identity),
    at: new Date(turn.now.wall).toISOString(),
    reason: historyText(reasonForClaim(turn, lock, view)),
    ...(successor !== null && successor.id !== turn.me.id && { missed: historyText(successor.identity) }),
  };
  return [...lock.history, entry].slice(-HISTORY_LENGTH);
}

/** Rule 20: an operator chose this holder, so no priority unseats it. */
export function beganByTransfer({ history }: Pick<LockState, 'history'>, holder: string): boolean {
  const last = history.at(-1);
  return last?.reason === 'transfer' && last.missed === undefined && last.to === historyText(holder);
}

/** Rule 20: leads that a candidate missed or soon lost, since it last kept one. Read from the lock, to outlast its restarts. */
export function failedLeads({ history }: LockState, identity: string, shortMs: number): number {
  const name = historyText(identity);
  let failures = 0;
  for (const [index, entry] of history.entries()) {
    const end = history[index + 1];
    if (entry.missed === name) failures++;
    if (entry.to !== name || end === undefined || end.reason === 'transfer' || end.reason === 'preemption')
      continue;
    failures = Date.parse(end.at) - Date.parse(entry.at) < shortMs ? failures + 1 : 0;
  }
  return failures;
}
