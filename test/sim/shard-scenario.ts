// What a seed stands for in the simulation of shards: a plain scenario, with most of its sidecars made members.
import { Random } from './random.ts';
import { type Fault, type FaultKind, type Member, type Scenario, scenarioOf } from './scenario.ts';

/** These mean nothing to a member, or are outside its promise. */
const LEFT_OUT: readonly FaultKind[] = ['find-legacy', 'obstruct', 'transfer', 'write-back'];
/** A process that starts after a rollback cannot know of it. */
const RESTARTS: readonly FaultKind[] = [
  'crash',
  'terminate',
  'delete-pod',
  'force-delete-pod',
  'restart-sidecar',
  'second-sidecar',
];
const MAX_MEMBERS = 4;
const MAX_FAULTS = 10;

export function shardScenarioOf(seed: number): Scenario {
  const plain = scenarioOf(seed);
  const random = new Random(~seed);
  const shards = random.int(1, 6);
  const maxShards = random.pick([Infinity, Infinity, Infinity, 1, 2]);
  const mixed = random.chance(0.2);
  const withGo = plain.members.some(({ kind }) => kind.endsWith('go'));
  const members = plain.members.slice(0, MAX_MEMBERS).map((member, index): Member => {
    member = { ...member, startAt: Math.round(member.startAt / 2) };
    const staysPlain = member.kind.endsWith('go') || (mixed && index > 0 && random.chance(0.3));
    if (staysPlain) return { ...member, locks: ['leases'] };
    // Every member hears every renewal, so short periods would spend the run on steps in which nothing happens.
    const retryPeriodMs = Math.max(member.retryPeriodMs, Math.round(0.45 * member.renewDeadlineMs));
    // A Go follower goes by the whole second of renewTime, which members whose clocks differ can repeat.
    if (withGo) member.wallOffsetMs = 0;
    const count = mixed && random.chance(0.4) ? shards + 1 : shards;
    return {
      ...member,
      locks: ['leases'],
      kind: 'member',
      retryPeriodMs,
      shards: count,
      maxShards,
      priority: undefined,
    };
  });
  const faults = plain.faults.slice(0, MAX_FAULTS).map((fault): Fault => {
    const kind = LEFT_OUT.includes(fault.kind) ? (withGo ? 'hold' : 'damage-table') : fault.kind;
    return { ...fault, at: Math.round(fault.at / 2), kind, lock: 'leases' };
  });
  const rollbackAt = faults.find(({ kind }) => kind === 'roll-back')?.at ?? Infinity;
  const knowable =
    rollbackAt > Math.max(...members.map(({ startAt }) => startAt)) &&
    !mixed &&
    !faults.some(({ kind }) => RESTARTS.includes(kind));
  return { ...plain, members, faults: faults.filter(({ kind }) => knowable || kind !== 'roll-back') };
}
