import { expect, test } from 'vitest';
import { Settings } from '../../src/cli/flags.ts';
import { readTimings } from '../../src/cli/timings.ts';

const deadlineOf = (renewDeadline: string, lock?: string) =>
  readTimings(new Settings({ renewDeadline, retryPeriod: '10ms' }, { LEASEHOLD_LOCK: lock })).renewDeadlineMs;

test('on a cluster, a renew deadline below 30ms is refused', () => {
  expect(() => deadlineOf('13ms')).toThrow('--renew-deadline (13ms) is too short for an API server');
  expect(() => deadlineOf('29.9ms', 'leases')).toThrow('give at least 30ms');
  expect(deadlineOf('30ms')).toBe(30);
});

test('the local lock has no such floor', () => {
  expect([deadlineOf('13ms', 'local'), deadlineOf('13ms', 'Local')]).toEqual([13, 13]);
});
