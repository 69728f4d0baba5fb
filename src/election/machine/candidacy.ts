// Whether a candidate would start a spell, and if not, why. Both machines go by this.
import type { MonoMs } from '../../clock.ts';
import { isBeingDeleted, withNews } from './pod.ts';
import type { Event } from './events.ts';
import type { Candidacy } from './types.ts';

export const FRESH_CANDIDACY: Readonly<Candidacy> = {
  yielding: null,
  cooldownUntil: -Infinity,
  paused: false,
  appHealthy: true,
  stoppingSince: null,
  pod: null,
  stateDirWritable: true,
};

export function whyPaused(state: Candidacy, now: MonoMs): string | null {
  if (state.stoppingSince !== null) return 'stopping';
  if (isBeingDeleted(state.pod)) return 'this pod is being deleted';
  if (state.paused) return 'paused by request';
  if (!state.appHealthy) return 'the app is not healthy';
  const coolingDown = now < state.cooldownUntil || (state.yielding?.cooldownMs ?? 0) > 0;
  return coolingDown ? 'cooling down after stepping down' : null;
}

/** A sidecar that is to watch its pod first learns how fit that is. */
export function isWilling(state: Candidacy, now: MonoMs): boolean {
  return state.yielding === null && state.pod?.news !== 'awaited' && whyPaused(state, now) === null;
}

/** Call it once everything has been let go. */
export function startCooldown(state: Candidacy, now: MonoMs): void {
  if (state.yielding === null) return;
  state.cooldownUntil = Math.max(state.cooldownUntil, now + state.yielding.cooldownMs);
  state.yielding = null;
}

export type CandidacyEvent = Extract<
  Event,
  { type: 'pause' | 'resume' | 'state-dir' | 'in-pod' | 'own-pod' }
>;

export function applyToCandidacy(state: Candidacy, event: CandidacyEvent, now: MonoMs): void {
  switch (event.type) {
    case 'pause':
      state.paused = true;
      return;
    case 'resume':
      state.paused = false;
      state.cooldownUntil = -Infinity;
      state.yielding &&= { ...state.yielding, cooldownMs: 0 };
      return;
    case 'state-dir':
      state.stateDirWritable = event.writable;
      return;
    case 'in-pod':
      state.pod = { ...event.settings, news: 'awaited', lastReport: null, restartTimes: [] };
      return;
    case 'own-pod':
      state.pod &&= withNews(state.pod, event.news, now);
      return;
  }
}
