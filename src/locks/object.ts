// Reads a lock out of a Kubernetes object, and writes a change into one, touching nothing else (rule 12).
import { type JsonObject, objectOf, textOf } from '../json.ts';
import { formatNotes, parseNotes, STAMP_ANNOTATION } from './annotations.ts';
import {
  formatLeaseSpec,
  formatRecordAnnotation,
  parseLeaseSpec,
  readRecordAnnotation,
  RECORD_ANNOTATION,
} from './formats.ts';
import type { Change, Stored } from './lock.ts';

/** Where an object keeps its record: a Lease in its spec, a ConfigMap or Endpoints in an annotation. */
export type Placement = 'spec' | 'annotation';

export function versionOf(object: JsonObject): bigint | null {
  const version = textOf(objectOf(object.metadata).resourceVersion) ?? '';
  return /^\d+$/.test(version) ? BigInt(version) : null;
}

function readRecord(
  placement: Placement,
  object: JsonObject,
  annotations: JsonObject,
): Pick<Stored, 'record' | 'garbage'> & { content: unknown } {
  if (placement === 'annotation') {
    const text = textOf(annotations[RECORD_ANNOTATION]);
    return {
      ...(text === null ? { record: null, garbage: null } : readRecordAnnotation(text)),
      content: text,
    };
  }
  const spec = objectOf(object.spec);
  const { holderIdentity, leaseDurationSeconds, acquireTime, renewTime, leaseTransitions } = spec;
  const content = [holderIdentity, leaseDurationSeconds, acquireTime, renewTime, leaseTransitions];
  return { record: parseLeaseSpec(spec), garbage: null, content };
}

/** Null if the object lacks what a compare-and-swap needs. */
export function toStored(placement: Placement, object: JsonObject): Stored | null {
  const metadata = objectOf(object.metadata);
  const version = versionOf(object);
  const uid = textOf(metadata.uid);
  if (version === null || uid === null) return null;
  const annotations = objectOf(metadata.annotations);
  const stampText = textOf(annotations[STAMP_ANNOTATION]);
  const { record, garbage, content } = readRecord(placement, object, annotations);
  return {
    kind: 'stored',
    version,
    uid,
    record,
    garbage,
    ...parseNotes(annotations),
    fingerprint: JSON.stringify([uid, content, stampText]),
    object,
  };
}

/** The object to send, with its `uid` and `resourceVersion` as read (rule 2). Undefined fields drop out of JSON. */
export function withChange(placement: Placement, object: JsonObject, change: Change): JsonObject {
  const { record } = change;
  const metadata = objectOf(object.metadata);
  const annotations = { ...objectOf(metadata.annotations), ...formatNotes(change) };
  // Left out, managedFields stay as they are, and the API server has less to decode.
  const changed = { ...object, metadata: { ...metadata, annotations, managedFields: undefined } };
  if (record === undefined) return changed;
  if (placement === 'spec')
    return { ...changed, spec: { ...objectOf(object.spec), ...formatLeaseSpec(record) } };
  annotations[RECORD_ANNOTATION] = formatRecordAnnotation(record);
  return changed;
}
