// The log of the election: it speaks on a change, and is silent otherwise.
import { formatDuration } from '../duration.ts';
import { type ElectionView, includes } from '../election/view.ts';
import type { Notice } from '../election/machine/types.ts';
import { quote } from '../errors.ts';
import type { FailureKind } from '../failure.ts';
import { roleRules } from '../kube/permissions.ts';
import { lockPermission } from '../locks/permissions.ts';
import { describeLock, isKubeLock } from '../locks/kinds.ts';
import type { Log } from '../log.ts';

const EXPIRY_CAUSES = {
  holds: 'holds outlasted the drain time-out',
  gate: 'the leader file could not be removed',
  unreachable: 'it cannot be written',
  waiting: 'its past has not been waited out',
} as const;

function logNotice(log: Log, { subject, timings }: ElectionView, notice: Notice): void {
  const lock = describeLock(notice.lock, subject);
  switch (notice.kind) {
    case 'twin':
      return log.warn(
        `another process is renewing ${lock} with the same identity ${quote(subject.identity)}: give each its own --identity`,
      );
    case 'polling': {
      const name = notice.lock;
      const verbs = ['list', 'watch'] as const;
      const rules = isKubeLock(name)
        ? roleRules(verbs.map((verb) => lockPermission(name, verb, subject)))
        : [];
      return log.warn(
        `may not watch ${lock}, so polling every ${formatDuration(timings.retryPeriodMs)}: for fast handover add the Role rule ${rules.join()}`,
      );
    }
    case 'bad-watch':
      return log.warn(`the watch on ${lock} fails, so polling while it does: ${notice.text}`);
    case 'restoring':
      return log.warn(`${lock} was deleted or blanked under its holder: restoring the record`);
    case 'released':
      return log.info(`released ${lock}`);
    case 'garbage':
      return log.warn(`the record of ${lock} is unreadable, so its past is unknown: ${quote(notice.text)}`);
    case 'long-duration':
      return log.warn(
        `the record of ${lock} has a duration of ${notice.seconds} seconds, which is honoured: if its holder is gone, remove the record`,
      );
    case 'left-to-expire':
      return log.warn(`leaving ${lock} to expire: ${EXPIRY_CAUSES[notice.cause]}`);
  }
}

export function logChanges(log: Log, election: ElectionView): void {
  /** The kinds that this run of failures has been warned of. */
  const failures = new Set<FailureKind>();
  let said = '';
  const logState = (): void => {
    const { state, reason, holder, token, lock } = election.status();
    // A failure's words can differ with every attempt, and its warning has given them.
    const news = JSON.stringify([
      state,
      state === 'unknown' && failures.size > 0 ? '' : reason,
      holder,
      token,
    ]);
    if (news !== said) log.info({ state, holder, token: token ?? undefined, lock }, `${state}: ${reason}`);
    said = news;
  };
  election.subscribe((changes) => {
    for (const change of changes) {
      if (change.type === 'notice') logNotice(log, election, change.notice);
      if (change.type === 'request-failed' && !failures.has(change.failure.kind)) {
        failures.add(change.failure.kind);
        log.warn({ failure: change.failure.kind }, change.failure.message);
      }
      if (change.type === 'requests-recovered') {
        failures.clear();
        log.info('requests succeed again');
      }
    }
    if (includes(changes, 'began', 'holder-changed', 'state-changed')) logState();
  });
}
