// The two ways to take a held lock before it runs out: its holder's pod has stopped (rule 15), or its holder was
// an earlier process in our own pod (rule 17).
import { currentStamp, type Stamp } from '../../locks/lock.ts';
import { hasStopped, isPredecessor, type PodReport, reportOf } from './pod.ts';
import type { HolderPod, LockState, State, Turn } from './types.ts';
import { storedView, verdictOn } from './verdict.ts';

function stampOn(lock: LockState): Stamp | null {
  const view = storedView(lock);
  return view === null ? null : currentStamp(view);
}

/** Rule 17: only the first read counts, since an old copy of the lock could be written back later. */
export function lookForPredecessor({ me, now, state }: Turn, lock: LockState): void {
  const stamp = stampOn(lock);
  if (stamp?.holder !== me.identity || !isPredecessor(state.pod, stamp)) return;
  lock.predecessorId = stamp.id;
  // The app may still act on the last yes that it got from that process.
  const inheritedUntil = now.mono + (storedView(lock)?.record?.durationSeconds ?? 0) * 1000;
  state.inheritedUntil = Math.max(state.inheritedUntil, inheritedUntil);
  state.promisedUntil = Math.max(state.promisedUntil, inheritedUntil);
  if (!stamp.freeOnceStopped && !stamp.waiting) state.offerFrom = Math.max(state.offerFrom, inheritedUntil);
}

/** The predecessor's stamp, once the API server has confirmed that this pod is the one that we were told. */
export function resumableStamp(state: State, lock: LockState): Stamp | null {
  if (lock.predecessorId === null || reportOf(state.pod) === null) return null;
  const stamp = stampOn(lock);
  return stamp?.id === lock.predecessorId ? stamp : null;
}

function holderHasStopped({ holderPod }: State, lock: LockState): boolean {
  const stamp = holderPod?.stopped ? stampOn(lock) : null;
  return stamp?.freeOnceStopped === true && stamp.pod?.uid === holderPod?.ref.uid;
}

export function noteEarlyFreedom({ now, state }: Turn, lock: LockState): void {
  if (lock.predecessorId !== null && stampOn(lock)?.id !== lock.predecessorId) lock.predecessorId = null;
  const free =
    lock.restoredCopy === null && (resumableStamp(state, lock) !== null || holderHasStopped(state, lock));
  lock.freeSince = free ? (lock.freeSince ?? now.mono) : null;
}

/** Every follower watches the holder's pod, so that the proof is seen even if the one in line has died. */
export function followHolderPod({ me, state, effects }: Turn): void {
  if (state.pod === null) return;
  const held = state.locks.findLast((lock) => verdictOn(me, lock) === 'held');
  const named = held === undefined || reportOf(state.pod) === null ? null : (stampOn(held)?.pod ?? null);
  const ref = named?.uid === state.pod.ref.uid ? null : named;
  if (ref?.uid === state.holderPod?.ref.uid) return;
  state.holderPod = ref && { ref, watch: 'starting', report: null, stopped: false };
  effects.push({ type: 'watch-pod', pod: ref });
}

/** A null report: the pod cannot be watched, or is not there. */
export function onHolderPod({ state }: Turn, uid: string, report: PodReport | null): void {
  const { holderPod } = state;
  if (holderPod?.ref.uid === uid) state.holderPod = withReport(holderPod, report);
}

export function withReport(holderPod: HolderPod, report: PodReport | null): HolderPod {
  const { uid } = holderPod.ref;
  const stopped = holderPod.stopped || (report !== null && hasStopped(report, uid));
  return report?.uid === uid
    ? { ...holderPod, watch: 'on', report, stopped }
    : { ...holderPod, watch: 'off', stopped };
}
