// What we say of ourselves with each write.
import type { Stamp } from '../../locks/lock.ts';
import { mayOffer, reportOf } from './pod.ts';
import { preferenceOf } from './rank.ts';
import type { Turn } from './types.ts';

const FORMAT = 2;

/** `waiting`: the wait of rule 6 is still to be served on this lock. */
export function nextStamp({ me, now, state }: Turn, transitions: number, waiting: boolean): Stamp {
  const { spell, pod, move, proxyAddress } = state;
  const { priority, preferred } = preferenceOf(me, state);
  return {
    id: me.id,
    holder: me.identity,
    transitions,
    counter: state.counter++,
    address: me.address,
    format: FORMAT,
    ...(spell !== null && spell.drain === null && { token: String(spell.token) }),
    ...(waiting && { waiting }),
    ...(pod !== null && reportOf(pod) !== null && { pod: pod.ref, listen: pod.listen }),
    ...(!waiting && mayOffer(pod) && now.mono >= state.offerFrom && { freeOnceStopped: true }),
    ...(priority !== 0 && { priority }),
    ...(preferred && { preferred }),
    ...(move !== null && { move: move.id }),
    // Left out once the gate has shut, which tells the other sidecars to keep their requests (rule 27).
    ...(proxyAddress !== null && !waiting && state.yielding === null && { proxy: proxyAddress }),
  };
}
