// What the kubelet's reports say of a pod: whether it has stopped (rule 15), and how fit it is (rule 18).
import type { Instant, MonoMs, WallMs } from '../../clock.ts';
import type { Fitness, PodRef } from '../../locks/notes.ts';

export interface ContainerReport {
  /** Whether it counts for fitness. */
  readonly isApp: boolean;
  readonly state: 'waiting' | 'running' | 'terminated';
  /** Why it terminated. */
  readonly reason: string | null;
  /** Whether the runtime has given it a container ID. */
  readonly hasId: boolean;
  readonly ready: boolean;
  readonly restarts: number;
  /** When its last run ended. The kubelet shares our wall clock. */
  readonly lastExitAt: WallMs | null;
}

export interface PodReport {
  readonly uid: string;
  readonly phase: string;
  /** Every container and native sidecar of the spec, reported or not. */
  readonly containers: readonly ContainerReport[];
  /** Whether an ordinary init container is running. */
  readonly initializing: boolean;
  readonly deleting: boolean;
  readonly hostNetwork: boolean;
  readonly createdAt: WallMs | null;
  /** The hash of the template that it was made from. */
  readonly revision: string | null;
  readonly priority: number | null;
  readonly preferred: boolean;
}

/** What the sidecar was told of its pod, at start. */
export interface PodSettings {
  readonly ref: PodRef;
  /** The addresses that the app's API has bound. */
  readonly listen: string;
  readonly reach: 'socket' | 'loopback' | 'network';
  readonly releaseDelayed: boolean;
}

/** `unknown`: it cannot be read, or is not the pod that we were told. `gone`: it was deleted by force. */
export type PodNews = PodReport | 'unknown' | 'gone';

export interface OwnPod extends PodSettings {
  readonly news: PodNews | 'awaited';
  /** Outlasts a watch that fails: a deletion is never undone, and a priority should not flicker. */
  readonly lastReport: PodReport | null;
  /** When we saw the app's last few restarts. */
  readonly restartTimes: readonly MonoMs[];
}

/** All that fitness is made of. */
export interface Health {
  /** Null without `--pod-uid`. */
  pod: OwnPod | null;
  stateDirWritable: boolean;
}

export const CRASH_MEMORY_MS = 120_000;
const CRASH_LOOP_RESTARTS = 3;
/** Longer than the restart after a first crash takes. */
export const DOWN_GRACE_MS = 3000;

/** Rule 15. The control plane writes `Failed` for a lost node, and a kubelet guesses at a container that it lost. */
export function hasStopped({ uid, phase, containers }: PodReport, expectedUid: string): boolean {
  if (uid !== expectedUid) return false;
  if (phase !== 'Succeeded' && phase !== 'Failed') return false;
  return containers.every(
    ({ state, hasId, reason }) => state === 'terminated' && hasId && reason !== 'ContainerStatusUnknown',
  );
}

export function reportOf(pod: OwnPod | null): PodReport | null {
  return typeof pod?.news === 'object' ? pod.news : null;
}

function appsOf(report: PodReport | null): ContainerReport[] {
  return report?.containers.filter(({ isApp }) => isApp) ?? [];
}

export function withNews(pod: OwnPod, news: PodNews, now: MonoMs): OwnPod {
  const after = { ...pod, news, lastReport: typeof news === 'object' ? news : pod.lastReport };
  const restarts = (of: OwnPod): number => appsOf(reportOf(of)).reduce((sum, app) => sum + app.restarts, 0);
  if (reportOf(pod) === null || restarts(after) <= restarts(pod)) return after;
  return { ...after, restartTimes: [...pod.restartTimes, now].slice(-CRASH_LOOP_RESTARTS) };
}

/** `--release-delay` is set above zero. */
export function delaysRelease(releaseDelayMs: number | null): boolean {
  return (releaseDelayMs ?? 0) > 0;
}

export type Obstacle = 'release-delay' | 'reachable' | 'host-network';

/** Rule 15: why somebody who does not stop with the pod could act on our yes. Null if nobody could. */
export function obstacleToOffer(
  { reach, releaseDelayed }: Pick<PodSettings, 'reach' | 'releaseDelayed'>,
  report: PodReport,
): Obstacle | null {
  if (releaseDelayed) return 'release-delay';
  if (reach !== 'socket' && report.hostNetwork) return 'host-network';
  return reach === 'network' ? 'reachable' : null;
}

export function mayOffer(pod: OwnPod | null): boolean {
  const report = reportOf(pod);
  return pod !== null && report !== null && obstacleToOffer(pod, report) === null;
}

/** A container that never started is never reported stopped, so such a pod would give no proof. */
export function willBeReportedStopped(pod: OwnPod | null): boolean {
  return reportOf(pod)?.containers.every(({ hasId }) => hasId) ?? false;
}

/** Rule 16. */
export function isBeingDeleted(pod: OwnPod | null): boolean {
  return pod?.news === 'gone' || (pod?.lastReport?.deleting ?? false);
}

/** Rule 17: a dead process of this pod has written this, since we have bound the address that it had. */
export function isPredecessor(pod: OwnPod | null, writer: { pod?: PodRef; listen?: string }): boolean {
  return pod !== null && writer.pod?.uid === pod.ref.uid && writer.listen === pod.listen;
}

export function fitnessOf({ pod, stateDirWritable }: Health): Fitness | null {
  if (!stateDirWritable) return 'down';
  const report = reportOf(pod);
  if (report === null) return null;
  const apps = appsOf(report);
  if (!apps.every(({ state }) => state === 'running')) return report.initializing ? 'running' : 'down';
  return apps.every(({ ready }) => ready) ? 'ready' : 'running';
}

/** Tells a pod that has broken from one that is only down because its app has yet to start. */
export function hasFailed({ pod, stateDirWritable }: Health): boolean {
  const hasExited = ({ state, restarts, lastExitAt }: ContainerReport): boolean =>
    state === 'terminated' || restarts > 0 || lastExitAt !== null;
  return !stateDirWritable || appsOf(reportOf(pod)).some(hasExited);
}

/** How long the app's last crash still counts against it; 0 or less if it does not. */
export function crashMemoryMs({ pod }: Health, now: Instant): number {
  const lastExitAt = Math.max(...appsOf(reportOf(pod)).map((app) => app.lastExitAt ?? -Infinity));
  return Math.min(CRASH_MEMORY_MS, lastExitAt + CRASH_MEMORY_MS - now.wall);
}

export function isCrashLooping({ pod }: Health, now: MonoMs): boolean {
  const since = pod?.restartTimes.at(-CRASH_LOOP_RESTARTS);
  return since !== undefined && now - since < CRASH_MEMORY_MS;
}
