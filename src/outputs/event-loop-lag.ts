// How late timers run. prom-client's gauges of these names count the time between two samples as lag, and to sample
// often enough to hide that would quadruple idle CPU.
import { createHistogram } from 'node:perf_hooks';

const SAMPLE_EVERY_MS = 1000;

export const LAG_FIGURES = ['min', 'max', 'mean', 'stddev', 'p50', 'p90', 'p99'] as const;
export type Lag = Record<(typeof LAG_FIGURES)[number], number>;

/** Returns the way to get the figures in seconds, over the samples since the last call. Null if there are none. */
export function sampleLag(): () => Lag | null {
  const microseconds = createHistogram();
  let dueAt = performance.now() + SAMPLE_EVERY_MS;
  setInterval(() => {
    const now = performance.now();
    // The histogram takes whole numbers from 1.
    microseconds.record(Math.max(1, Math.round((now - dueAt) * 1000)));
    dueAt = now + SAMPLE_EVERY_MS;
  }, SAMPLE_EVERY_MS).unref();

  return () => {
    if (microseconds.count === 0) return null;
    const lag = {
      min: microseconds.min / 1e6,
      max: microseconds.max / 1e6,
      mean: microseconds.mean / 1e6,
      stddev: microseconds.stddev / 1e6,
      p50: microseconds.percentile(50) / 1e6,
      p90: microseconds.percentile(90) / 1e6,
      p99: microseconds.percentile(99) / 1e6,
    };
    microseconds.reset();
    return lag;
  };
}
