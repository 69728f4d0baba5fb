// The stored forms of leasehold's own annotations.
import { parseObject, textOf } from '../json.ts';
import type { Stamp } from './lock.ts';

export const STAMP_ANNOTATION = 'leasehold.dev/stamp';
export const NEXT_ANNOTATION = 'leasehold.dev/next';

/** Ignores fields that it does not know, so that a later release can add some. */
export function parseStamp(text: string): Stamp | null {
  const { id, holder, transitions, counter, address } = parseObject(text) ?? {};
  if (typeof id !== 'string' || typeof transitions !== 'number' || typeof counter !== 'number') return null;
  return {
    id,
    ...(typeof holder === 'string' ? { holder } : {}),
    transitions,
    counter,
    address: textOf(address),
  };
}

export function formatStamp({ id, holder, transitions, counter, address }: Stamp): string {
  return JSON.stringify({ id, holder, transitions, counter, address: address ?? undefined });
}
