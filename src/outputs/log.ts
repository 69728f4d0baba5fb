// The log of the election: it speaks on a change, and is silent otherwise.
import { formatDuration } from '../duration.ts';
import type { Elector } from '../election/elector.ts';
import type { Subject } from '../election/status.ts';
import type { Notice, Timings } from '../election/machine/types.ts';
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

export function logNotice(log: Log, subject: Subject, timings: Timings, notice: Notice): void {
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

export function logChanges(log: Log, elector: Elector): void {
  let said = '';
  const failures = new Set<FailureKind>();
  elector.subscribe(({ state, reason, rival, token, lock, failure }) => {
    if (failure !== null && !failures.has(failure.kind)) {
      failures.add(failure.kind);
      log.warn({ failure: failure.kind }, failure.message);
    } else if (failure === null && failures.size > 0) {
      failures.clear();
      log.info('requests succeed again');
    }
    // A failure's words can differ with every attempt, and the warning above has given them.
    const news = JSON.stringify([
      state,
      state === 'unknown' && failure !== null ? '' : reason,
      rival,
      `${token}`,
    ]);
    if (news === said) return;
    said = news;
    const holder = state === 'leader' ? elector.subject.identity : rival;
    log.info({ state, holder, token: token?.toString(), lock }, `${state}: ${reason}`);
  });
}
