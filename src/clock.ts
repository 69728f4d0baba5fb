// The optional tags keep one clock's readings from being passed as the other's.
export type MonoMs = number & { readonly clock?: 'monotonic' };
export type WallMs = number & { readonly clock?: 'wall' };

/** One moment on both clocks. */
export interface Instant {
  readonly mono: MonoMs;
  readonly wall: WallMs;
}

export type Clock = () => Instant;

export const systemClock: Clock = () => ({ mono: performance.now(), wall: Date.now() });

export function after(start: Instant, ms: number): Instant {
  return { mono: start.mono + ms, wall: start.wall + ms };
}

export function earlier(a: Instant, b: Instant): Instant {
  return { mono: Math.min(a.mono, b.mono), wall: Math.min(a.wall, b.wall) };
}

/** Rule 1: either clock can end validity. The monotonic one stands still in a suspended machine. */
export function msLeft(deadline: Instant, now: Instant): number {
  // Whole milliseconds, so that the machine and every output agree on when a gate has shut.
  return Math.floor(Math.min(deadline.mono - now.mono, deadline.wall - now.wall));
}

/** How far the two clocks may seem to differ, since wall time comes in whole milliseconds. */
export const CLOCK_GRAIN_MS = 2;

/** The deadline as the wall clock now stands: earlier than planned if that clock was stepped back. */
export function wallDeadline(deadline: Instant, now: Instant): WallMs {
  const byMono = now.wall + (deadline.mono - now.mono);
  return Math.floor(deadline.wall - byMono > CLOCK_GRAIN_MS ? byMono : deadline.wall);
}

let lastIso = { wall: NaN, text: '' };

/** RFC 3339, in UTC. The last one is kept: 1,024 shards share a deadline, and formatting each would take 2 ms. */
export function isoTime(wall: WallMs): string {
  if (wall !== lastIso.wall) lastIso = { wall, text: new Date(wall).toISOString() };
  return lastIso.text;
}
