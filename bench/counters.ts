// What the API server has counted so far, by its own metrics.
import { type ApiServer, Metrics, sleep } from '../test/harness/index.ts';
import { RETRY_MS, type Stage } from './stage.ts';
import { cpuMeter } from './usage.ts';

const WINDOW_MS = 6 * RETRY_MS;

const [REQUESTS, EVENTS, OPEN] = [
  'apiserver_request_total',
  'apiserver_watch_events_total',
  'apiserver_longrunning_requests',
];
const WANTED = new RegExp(`^(${REQUESTS}|${EVENTS}|${OPEN})\\{.*resource="(leases|configmaps)".*$`, 'gm');

/** All on Leases and ConfigMaps. `watches` is the number open now, and the rest only rise. */
export async function lockCounters(api: ApiServer) {
  const { status, text } = await api.request('GET', '/metrics');
  if (status !== 200) throw new Error(`The API server's metrics got ${status}`);
  const metrics = new Metrics(text.match(WANTED)?.join('\n') ?? '');
  return {
    reads: metrics.sum(REQUESTS, { verb: 'GET' }),
    writes: metrics.sum(REQUESTS, { verb: 'PUT' }) + metrics.sum(REQUESTS, { verb: 'PATCH' }),
    conflicts: metrics.sum(REQUESTS, { verb: 'PUT', code: '409' }),
    events: metrics.sum(EVENTS),
    watches: metrics.sum(OPEN, { verb: 'WATCH' }),
  };
}

/** Requests and events a second, and millicores, over the next few retry periods. */
export async function steadyLoad({ api }: Stage) {
  // A scrape is dear, so the CPU is metered between the two. Each counts at the same point of its course.
  const since = performance.now();
  const before = await lockCounters(api);
  const meters = [api.process, api.etcd].map(cpuMeter);
  await sleep(since + WINDOW_MS - performance.now());
  const [server, etcd] = meters.map((read) => read());
  const seconds = (performance.now() - since) / 1000;
  const after = await lockCounters(api);
  const [writes, reads, events] = (['writes', 'reads', 'events'] as const).map(
    (name) => (after[name] - before[name]) / seconds,
  );
  return { writes, reads, events, watches: after.watches, server, etcd };
}
