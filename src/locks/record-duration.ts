// The lease duration in another elector's record, in each notation that one writes.
import { parse, serialize } from 'tinyduration';

const DAY = 86_400;

/** As Java writes it. The parser passes over what it does not know, so the text must come back whole. */
function isoSeconds(text: string): number {
  try {
    const parts = parse(text);
    const { years = 0, months = 0, weeks = 0, days = 0, hours = 0, minutes = 0, seconds = 0 } = parts;
    if (serialize(parts) !== text || text.includes('-')) return NaN;
    return (years * 366 + months * 31 + weeks * 7 + days) * DAY + hours * 3600 + minutes * 60 + seconds;
  } catch {
    return NaN;
  }
}

function secondsOf(value: unknown): number {
  if (typeof value === 'number') return value;
  if (typeof value !== 'string' || value.length > 64) return NaN;
  return /^\d+(\.\d*)?$/.test(value) ? Number(value) : isoSeconds(value);
}

/** Whole seconds, rounded up, from a number, a number in quotes or ISO 8601. Null if it is none of these. */
export function readDurationSeconds(value: unknown): number | null {
  const seconds = secondsOf(value);
  return seconds >= 0 ? Math.min(Math.ceil(seconds), Number.MAX_SAFE_INTEGER) : null;
}
