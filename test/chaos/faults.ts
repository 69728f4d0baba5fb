import { sleep, TIMINGS, until, type ApiServer } from '../harness/index.ts';
import { EVERYTHING } from '../harness/proxy.ts';
import type { Arena, Plan } from './arena.ts';
import type { Pod } from './pod.ts';

export interface Strike {
  readonly arena: Arena;
  readonly server: ApiServer;
  readonly pod: Pod;
  /** From well within the renew deadline to twice the lease. */
  readonly forMs: number;
}

export interface FaultKind {
  readonly name: string;
  readonly weight: number;
  /** What it must have to itself. */
  readonly target: 'pod' | 'mortal pod' | 'server' | 'operator';
  /** Resolves when it has been undone. */
  strike(strike: Strike): Promise<unknown>;
}

/** Members of a sharded election write by PATCH. */
const WRITES = { method: ['POST', 'PUT', 'PATCH'], path: /\/leases\b/ };

export const LONGEST_MS = 2 * TIMINGS.leaseMs;

/** The lock may be gone already, or the API server down: both are part of the weather. */
const ifPossible = (act: Promise<unknown>) => act.catch(() => {});

async function frozen(processes: { signal(signal: NodeJS.Signals): void }[], forMs: number) {
  for (const each of processes) each.signal('SIGSTOP');
  await sleep(forMs);
  for (const each of processes) each.signal('SIGCONT');
}

async function freezePod({ pod, forMs }: Strike, processes: Parameters<typeof frozen>[0]) {
  pod.thawedAt = Infinity;
  await frozen(processes, forMs);
  pod.thawedAt = performance.now();
}

async function restart({ pod, forMs }: Strike, signal: NodeJS.Signals) {
  await pod.stopSidecar(signal);
  await pod.report();
  await sleep(forMs / 4);
  await pod.startSidecar();
}

async function replace({ pod, forMs }: Strike, signal: NodeJS.Signals) {
  await pod.delete(signal);
  await sleep(forMs / 4);
  await pod.create();
}

async function crashApp({ pod, forMs }: Strike) {
  await pod.app.kill();
  await pod.report();
  await sleep(forMs);
  pod.startApp();
  await pod.report();
}

/** Whether it succeeded. Among other faults it may well not, but it must say so in an orderly way. */
async function command({ sandbox }: Arena, ...args: string[]): Promise<boolean> {
  const { code, stderr } = await sandbox.cli([...args, '--election', sandbox.election]);
  if (code !== 0 && code !== 1) throw new Error(`${args[0]} ended with ${code}: ${stderr}`);
  return code === 0;
}

async function freezeElection({ arena, forMs }: Strike) {
  await command(arena, 'freeze');
  await sleep(forMs);
  await until(() => command(arena, 'unfreeze'), 'the election to be unfrozen', { everyMs: 1000 });
}

async function transfer({ arena, pod }: Strike) {
  // The pod that a fault is aimed at most often leads.
  const { name } = arena.pods[(arena.pods.indexOf(pod) + 1) % arena.pods.length];
  if (await command(arena, 'transfer', '--to', name, '--timeout', `${LONGEST_MS}ms`)) arena.transfers++;
}

function setPriority({ arena, pod, forMs }: Strike) {
  const annotations = { 'leasehold.dev/priority': String(Math.round(forMs) % 5) };
  return ifPossible(arena.sandbox.cluster.patch(pod.object!.path, { metadata: { annotations } }));
}

/** Sets a fault on the pod's proxy, and heals it when the time is up. */
async function onProxy<T>({ pod, forMs }: Strike, set: (proxy: Pod['proxy']) => T): Promise<T> {
  const fault = set(pod.proxy);
  await sleep(forMs);
  pod.proxy.heal();
  return fault;
}

const partition = (strike: Strike) => onProxy(strike, (proxy) => proxy.swallow());

const kind = (name: string, weight: number, target: FaultKind['target'], strike: FaultKind['strike']) => ({
  name,
  weight,
  target,
  strike,
});

const COMMON: FaultKind[] = [
  kind('kill', 4, 'mortal pod', (strike) => restart(strike, 'SIGKILL')),
  kind('terminate', 2, 'mortal pod', (strike) => restart(strike, 'SIGTERM')),
  kind('step down', 1, 'pod', ({ pod }) => pod.sidecar.post('/v1/step-down')),
  kind('freeze sidecar', 2, 'pod', (strike) => freezePod(strike, [strike.pod.sidecar])),
  kind('freeze sidecar and app', 3, 'pod', (strike) =>
    freezePod(strike, [strike.pod.app, strike.pod.sidecar]),
  ),
  kind('partition', 3, 'pod', partition),
  kind('lose replies', 1, 'pod', (strike) => onProxy(strike, (proxy) => proxy.holdReply(WRITES, Infinity))),
  kind('land writes late', 2, 'pod', async (strike) => {
    const { hits } = await onProxy(strike, (proxy) => proxy.holdRequest(WRITES, Infinity));
    for (const write of hits) await ifPossible(write.land().then(() => write.deliver()));
  }),
  kind('refuse requests', 1, 'pod', (strike) => onProxy(strike, (proxy) => proxy.refuse(EVERYTHING, 503))),
  kind('silence watches', 1, 'pod', async ({ pod }) => pod.proxy.silenceWatches()),
  kind('delete lock', 2, 'server', ({ arena }) => arena.trial.delete().catch(unlessMissing)),
  kind('blank lock', 1, 'server', ({ arena }) => arena.trial.blank().catch(unlessMissing)),
  kind('partition and delete lock', 2, 'pod', (strike) =>
    Promise.all([partition(strike), ifPossible(strike.arena.trial.delete())]),
  ),
];

/** Drawn for one election, and suffered by all. */
const OF_THE_SERVER: FaultKind[] = [
  kind('freeze API server', 1, 'server', ({ server, forMs }) => frozen([server.process], forMs)),
  kind('restart API server', 1, 'server', ({ server }) => server.stop().then(() => server.start())),
];

const OF_PODS: FaultKind[] = [
  kind('delete pod', 3, 'mortal pod', (strike) => replace(strike, 'SIGTERM')),
  kind('delete pod at once', 2, 'mortal pod', (strike) => replace(strike, 'SIGKILL')),
  kind('crash app', 2, 'pod', crashApp),
  kind('freeze election', 2, 'operator', freezeElection),
];

const STEERING: FaultKind[] = [
  kind('transfer', 6, 'operator', transfer),
  kind('change priority', 2, 'pod', setPriority),
];

export const FAULT_KINDS: Record<Plan['name'], FaultKind[]> = {
  plain: [...COMMON, ...OF_THE_SERVER],
  steered: [...COMMON, ...OF_PODS, ...STEERING],
  sharded: [...COMMON, ...OF_PODS],
};

function unlessMissing(error: Error) {
  if (!error.message.includes('got 404')) throw error;
}
