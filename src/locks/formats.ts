// The stored forms of a leader record. We write client-go's, and read those of other clients too.
import type { WallMs } from '../clock.ts';
import { type JsonObject, parseObject, textOf } from '../json.ts';
import type { LeaderRecord, Stored } from './lock.ts';
import { readDurationSeconds } from './record-duration.ts';

export const RECORD_ANNOTATION = 'control-plane.alpha.kubernetes.io/leader';

/** Stands in for a duration that cannot be read: longer than any that an elector is likely to have. */
export const UNREADABLE_DURATION_SECONDS = 3600;

const NEVER = '1970-01-01T00:00:00.000000Z';

/**
 * The spec of a Lease that is created and not yet claimed. With a field left out, fabric8's elector fails and the C#
 * client's never leads. A reader that takes this for a record finds no release, which would last 1 s (rule 6).
 */
export const UNCLAIMED_SPEC = {
  holderIdentity: '',
  leaseDurationSeconds: 2,
  acquireTime: NEVER,
  renewTime: NEVER,
  leaseTransitions: 0,
} as const;

/** Some clients write numbers as strings. */
function countOf(value: unknown): number {
  const count = typeof value === 'string' ? Number(value) : value;
  return typeof count === 'number' && count > 0 ? Math.min(Math.ceil(count), Number.MAX_SAFE_INTEGER) : 0;
}

function timeOf(value: unknown): WallMs | null {
  // Jackson may write Unix seconds, or a zone's name in brackets.
  const ms =
    typeof value === 'number' ? Math.round(value * 1000) : Date.parse(textOf(value)?.split('[')[0] ?? '');
  // Outside these years the time could not be written back in RFC 3339.
  return ms >= 0 && ms < Date.UTC(10_000, 0) ? ms : null;
}

/** Go's decoder ignores the case of a key, so a record in another case counts for client-go. */
function inLowerCase(fields: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(fields).map(([key, value]) => [key.toLowerCase(), value]));
}

/** The longest that the record gives, or 0 if it gives none. Null if one cannot be read, or has an unknown unit. */
function durationOf(fields: JsonObject): number | null {
  let longest = 0;
  for (const [key, value] of Object.entries(fields)) {
    if (value === null || !key.includes('duration')) continue;
    const seconds = ['leasedurationseconds', 'leaseduration'].includes(key)
      ? readDurationSeconds(value)
      : null;
    if (seconds === null) return null;
    longest = Math.max(longest, seconds);
  }
  return longest;
}

/** `fields` has its keys in lower case. */
function recordOf(fields: JsonObject): LeaderRecord {
  return {
    holder: textOf(fields.holderidentity) ?? '',
    durationSeconds: durationOf(fields) ?? UNREADABLE_DURATION_SECONDS,
    acquiredAt: timeOf(fields.acquiretime),
    renewedAt: timeOf(fields.renewtime),
    transitions: countOf(fields.leasetransitions ?? fields.leadertransitions),
  };
}

function fieldsOf(record: LeaderRecord, formatTime: (iso: string) => string): JsonObject {
  const time = (ms: WallMs | null): string | null =>
    ms === null ? null : formatTime(new Date(ms).toISOString());
  return {
    holderIdentity: record.holder,
    leaseDurationSeconds: record.durationSeconds,
    acquireTime: time(record.acquiredAt),
    renewTime: time(record.renewedAt),
  };
}

/** Null for a Lease that has never had a record. */
export function parseLeaseSpec(spec: JsonObject): LeaderRecord | null {
  const unclaimed = Object.entries(UNCLAIMED_SPEC).every(([key, value]) => spec[key] === value);
  return unclaimed || Object.keys(spec).length === 0 ? null : recordOf(inLowerCase(spec));
}

export function formatLeaseSpec(record: LeaderRecord): JsonObject {
  // The API server demands exactly six fraction digits.
  return { ...fieldsOf(record, (iso) => iso.replace('Z', '000Z')), leaseTransitions: record.transitions };
}

/** Text that is no record is garbage. So is a record whose duration cannot be read, which is kept all the same. */
export function readRecordAnnotation(text: string): Pick<Stored, 'record' | 'garbage'> {
  const fields = inLowerCase(parseObject(text) ?? {});
  // fabric8 releases with a holder that is null, or left out.
  const nameless = (fields.holderidentity ?? null) === null && 'leaseduration' in fields;
  if (typeof fields.holderidentity !== 'string' && !nameless) return { record: null, garbage: text };
  return { record: recordOf(fields), garbage: durationOf(fields) === null ? text : null };
}

export function parseRecordAnnotation(text: string): LeaderRecord | null {
  return readRecordAnnotation(text).record;
}

export function formatRecordAnnotation(record: LeaderRecord): string {
  const fields = fieldsOf(record, (iso) => iso.replace(/\.\d+Z$/, 'Z'));
  return JSON.stringify({ ...fields, leaderTransitions: record.transitions });
}
