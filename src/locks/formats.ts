// The stored forms of a leader record. They are client-go's; readers forgive, writers do not vary.
import type { WallMs } from '../clock.ts';
import { type JsonObject, parseObject, textOf } from '../json.ts';
import type { LeaderRecord } from './lock.ts';

export const RECORD_ANNOTATION = 'control-plane.alpha.kubernetes.io/leader';

/** Some clients write numbers as strings. */
function countOf(value: unknown): number {
  const count = typeof value === 'string' ? Number(value) : value;
  return typeof count === 'number' && count > 0 ? Math.min(Math.ceil(count), Number.MAX_SAFE_INTEGER) : 0;
}

function timeOf(value: unknown): WallMs | null {
  const ms = Date.parse(textOf(value) ?? '');
  // Outside these years the time could not be written back in RFC 3339.
  return ms >= 0 && ms < Date.UTC(10_000, 0) ? ms : null;
}

function recordOf(fields: JsonObject, transitions: unknown): LeaderRecord {
  return {
    holder: textOf(fields.holderIdentity) ?? '',
    durationSeconds: countOf(fields.leaseDurationSeconds),
    acquiredAt: timeOf(fields.acquireTime),
    renewedAt: timeOf(fields.renewTime),
    transitions: countOf(transitions),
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
  return Object.keys(spec).length === 0 ? null : recordOf(spec, spec.leaseTransitions);
}

export function formatLeaseSpec(record: LeaderRecord): JsonObject {
  // The API server demands exactly six fraction digits.
  return { ...fieldsOf(record, (iso) => iso.replace('Z', '000Z')), leaseTransitions: record.transitions };
}

/** Null unless the text is a JSON object with a `holderIdentity`. */
export function parseRecordAnnotation(text: string): LeaderRecord | null {
  const fields = parseObject(text);
  return typeof fields?.holderIdentity === 'string' ? recordOf(fields, fields.leaderTransitions) : null;
}

export function formatRecordAnnotation(record: LeaderRecord): string {
  const fields = fieldsOf(record, (iso) => iso.replace(/\.\d+Z$/, 'Z'));
  return JSON.stringify({ ...fields, leaderTransitions: record.transitions });
}
