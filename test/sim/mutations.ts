// Each removes one safety rule from the source of the state machine. The simulation must catch them all.

export interface Edit {
  /** From src/election/machine. */
  file: string;
  find: string;
  replace: string;
}

export interface Mutation {
  rule: number;
  name: string;
  edits: Edit[];
  /** Whether it takes the simulation of shards to catch it. */
  sharded?: boolean;
}

const m = (rule: number, name: string, file: string, find: string, replace: string): Mutation => ({
  rule,
  name,
  edits: [{ file, find, replace }],
});

export const MUTATIONS = [
  m(
    1,
    'validity runs from the reply',
    'replies.ts',
    '{ ...write, version }',
    '{ ...write, version, sent: turn.now }',
  ),
  m(1, 'only the monotonic clock counts', '../../clock.ts', ', deadline.wall - now.wall)', ')'),
  m(1, 'only the wall clock counts', '../../clock.ts', 'Math.min(deadline.mono - now.mono, ', 'Math.min('),
  m(1, 'a late reply reopens the gate', 'step.ts', '  endSpellIfLapsed(turn);\n', ''),
  m(1, 'a renewal does not extend the spell', 'spell.ts', 'state.spell = { ...state.spell, deadline };', ''),
  m(2, 'records are written blindly', 'campaign.ts', 'base: view,', 'base: { ...view, version: -1n },'),
  m(
    3,
    'our name makes a record ours',
    'verdict.ts',
    'const stamp = currentStamp(view);',
    'if (view.record?.holder === me.identity) return true; const stamp = currentStamp(view);',
  ),
  m(3, 'an old stamp of ours still counts', 'verdict.ts', '(lock.tenure?.firstCounter ?? Infinity)', '0'),
  m(
    4,
    "the record's timestamp is believed",
    'following.ts',
    'lock.changedAt = now.mono;',
    'lock.changedAt = now.mono - Math.max(0, now.wall - (snapshot.record?.renewedAt ?? now.wall));',
  ),
  m(
    4,
    "the record's duration is ignored",
    'verdict.ts',
    'Math.max(recordMs, me.leaseDurationMs)',
    'me.leaseDurationMs',
  ),
  m(
    5,
    'every release is believed',
    'verdict.ts',
    'stamp === null || stamp.transitions < record.transitions',
    'true',
  ),
  m(6, 'no wait for an unknown past', 'campaign.ts', 'mustWait ? me.newLockWaitMs : 0', '0'),
  // Counting the wait from the send is no mutation: by rule 2, a claim lands only on a record that is older.
  m(6, 'a waiting claimant releases', 'release.ts', 'unservedWaitMs(tenure) > 0', 'false'),
  m(
    6,
    "a waiting claimant's record is short",
    'campaign.ts',
    'Math.max(me.leaseDurationMs, waitMs)',
    'me.leaseDurationMs',
  ),
  m(6, 'a waiting claimant restores', 'tenure.ts', ' || lastWrite.stamp.waiting', ''),
  m(
    6,
    'a lapsed leader restores',
    'tenure.ts',
    'now) > 0 ? lastWrite.record : null',
    'now) > -Infinity ? lastWrite.record : null',
  ),
  m(7, 'an unanswered release has not landed', 'release.ts', '  lock.lastWrite = null;\n', ''),
  m(
    8,
    'the last validUntil is not waited out',
    'spell.ts',
    'delayMs === null ? shownDeadline(spell).mono + CLOCK_GRAIN_MS : now.mono + delayMs',
    'now.mono',
  ),
  m(8, 'holds are not waited for', 'spell.ts', 'spell.holds > 0', 'false'),
  m(8, 'a gate that stays open is ignored', 'step.ts', "event.all ? 'shut' : 'stuck'", "'shut'"),
  m(
    8,
    "an ended spell's promise is forgotten",
    'release.ts',
    '!dueOrWake(turn, state.promisedUntil) || ',
    '',
  ),
  m(
    9,
    'the token is the transition count',
    'spell.ts',
    'token = lock.lastWrite.version',
    'token = BigInt(lock.lastWrite.record.transitions)',
  ),
  m(
    10,
    "validity is the later lock's",
    'spell.ts',
    'oldest === null ? lastWrite.sent : earlier(oldest, lastWrite.sent)',
    'lastWrite.sent',
  ),
  {
    rule: 10,
    name: 'one free lock is enough to try',
    // Either check alone would keep the rule.
    edits: [
      {
        file: 'campaign.ts',
        find: 'locks.every((lock) => freeOrMine',
        replace: 'locks.some((lock) => freeOrMine',
      },
      {
        file: 'plan.ts',
        find: 'locks.some((lock) => heldByAnother',
        replace: 'locks.every((lock) => heldByAnother',
      },
    ],
  },
  m(
    11,
    'a legacy lock that appears leaves the gate open',
    'step.ts',
    'added.length > 0 || lockError !== null',
    'false',
  ),
  m(
    7,
    'a slow write never gets more time',
    'turn.ts',
    'Math.max(thirds * requestTimeoutMs(me), 1.5 * lastTookMs)',
    'requestTimeoutMs(me)',
  ),
  m(13, 'versions that go back are not noticed', 'rollback.ts', 'read.version >= lock.version', 'true'),
  m(15, "another pod of the holder's name is proof", 'pod.ts', 'uid !== expectedUid', 'false'),
  m(15, 'any phase is proof', 'pod.ts', "phase !== 'Succeeded' && phase !== 'Failed'", 'false'),
  m(15, 'the phase alone is proof', 'pod.ts', "state === 'terminated' && ", ''),
  m(15, 'one stopped container is proof', 'pod.ts', 'return containers.every(', 'return containers.some('),
  m(15, 'a container with no ID is proof', 'pod.ts', '&& hasId && ', '&& '),
  m(
    15,
    'a container that the kubelet lost is proof',
    'pod.ts',
    " && reason !== 'ContainerStatusUnknown'",
    '',
  ),
  m(
    15,
    'a pod that is not there is proof',
    'early.ts',
    '(report !== null && hasStopped(',
    '(report === null || hasStopped(',
  ),
  m(15, 'a deletionTimestamp is proof', 'early.ts', 'hasStopped(report, uid))', 'report.deleting)'),
  m(
    15,
    'no offer is needed',
    'early.ts',
    'stamp?.freeOnceStopped === true && stamp.pod',
    'stamp !== null && stamp.pod',
  ),
  m(15, 'a waiting claimant offers', 'stamp.ts', '!waiting && mayOffer', 'mayOffer'),
  m(15, 'a sidecar with a release delay offers', 'pod.ts', 'if (releaseDelayed)', 'if (false)'),
  m(15, 'a gate that other pods can reach is offered', 'pod.ts', "reach === 'network'", 'false'),
  m(15, "a gate on the host's network is offered", 'pod.ts', 'report.hostNetwork', 'false'),
  m(
    16,
    'SIGTERM releases at once',
    'spell.ts',
    '    leaveToPod(turn);',
    '    shut(turn, spell, drain.reason, now.mono);',
  ),
  m(17, 'a sidecar of another pod resumes', 'pod.ts', 'writer.pod?.uid === pod.ref.uid && ', ''),
  m(17, 'a second sidecar in the pod resumes', 'pod.ts', ' && writer.listen === pod.listen', ''),
  m(17, 'the wait of rule 6 is not inherited', 'campaign.ts', ' || resumed?.waiting === true', ''),
  m(
    17,
    'promises are not inherited',
    'early.ts',
    'state.promisedUntil = Math.max(state.promisedUntil, inheritedUntil);',
    '',
  ),
  m(
    17,
    "one lock's token is enough",
    'spell.ts',
    'others.every((token) => token === first) ? first : null',
    'first ?? others[0] ?? null',
  ),
  m(17, 'a resumed token serves twice', 'spell.ts', '{ ...lock.tenure, resumedToken: null }', 'lock.tenure'),
  m(18, 'a leader that is down stays', 'moves.ts', 'state.downSince !== null || (isCrash', '(isCrash'),
  m(
    18,
    'a pod that is down never leads',
    'turn.ts',
    'state.lockError === null',
    'state.lockError === null && state.downSince === null',
  ),
  m(
    19,
    'the gates show the whole deadline in a wind-down',
    'summary.ts',
    'spell && shownDeadline(spell)',
    'spell && spell.deadline',
  ),
  m(
    19,
    'a planned move waits for no hold',
    'spell.ts',
    'handOver(turn, move.reason, null, 0);',
    'turn.state.spell = { ...spell, holds: 0 }; handOver(turn, move.reason, null, 0);',
  ),
  {
    rule: 20,
    name: 'equals unseat each other',
    // Both sides check.
    edits: [
      { file: 'bid.ts', find: 'preferred ?? false }) > 0', replace: 'preferred ?? false }) >= 0' },
      { file: 'moves.ts', find: 'preferenceOf(me, state)) > 0', replace: 'preferenceOf(me, state)) >= 0' },
    ],
  },
  m(21, 'a frozen lock is claimed', 'campaign.ts', 'isFrozen(state) && ', 'false && '),
];
