import { type Flags, type Rule, sleep, uniqueName } from '../../test/harness/index.ts';
import { PodObject, READ_PODS } from '../../test/harness/pod-object.ts';
import { auditedRequests } from '../audit.ts';
import { Replicas } from '../replicas.ts';
import { figure, type Report, table } from '../report.ts';
import { DEFAULT_DELAY, LEASE_MS, type Program, RETRY_MS, type Stage } from '../stage.ts';

/** A whole number of retry periods and of lease durations. */
const WINDOW_MS = 4 * LEASE_MS;
const COUNTS = [3, 10, 30];

interface Variant {
  name: string;
  program: Program;
  /** Called before each replica starts, so it can make what that replica needs, such as a pod. */
  flags?: (stage: Stage, index: number) => Flags | Promise<Flags>;
  /** Permissions beyond those for locks and Events. */
  rules?: Rule[];
  counts?: number[];
}

async function inPod({ api, namespace }: Stage): Promise<Flags> {
  const identity = uniqueName('pod');
  const { uid } = await new PodObject({ cluster: api, namespace }, identity).create();
  return { ...DEFAULT_DELAY, identity, 'pod-uid': uid, lock: 'leases' };
}

const VARIANTS: Variant[] = [
  { name: 'leasehold `--lock leases`', program: 'leasehold', flags: () => ({ lock: 'leases' }) },
  { name: 'the same with `--pod-uid`', program: 'leasehold', flags: inPod, rules: [READ_PODS] },
  {
    name: 'the same with `--pod-uid` and priorities',
    program: 'leasehold',
    // The first to start leads, and nobody has cause to unseat it.
    flags: async (stage, index) => ({ ...(await inPod(stage)), priority: 100 - index }),
    rules: [READ_PODS],
    counts: [10],
  },
  { name: 'leasehold `--lock auto`, the default', program: 'leasehold', counts: [10] },
  { name: 'client-go', program: 'client-go' },
];

async function measure(stage: Stage, { name, program, flags, rules }: Variant, count: number) {
  const account = await stage.newAccount(rules);
  const kubeconfig = account.kubeconfig();
  let started = 0;
  const replicas = await Replicas.start(stage, program, count, async () => ({
    ...(await flags?.(stage, started++)),
    kubeconfig,
  }));
  // By then the permission checks are over, and a follower is next in line.
  const from = Date.now() + 2 * RETRY_MS;
  await sleep(from + WINDOW_MS + RETRY_MS - Date.now());
  await replicas.assertSteady();
  const all = auditedRequests(account.user, from, from + WINDOW_MS);
  const reads = all.filter(({ verb }) => ['get', 'list', 'watch'].includes(verb)).length;
  return [name, count, all.length - reads, reads, figure((1000 * all.length) / WINDOW_MS)];
}

export async function requests(stage: Stage): Promise<Report> {
  const rows = await Promise.all(
    VARIANTS.flatMap((variant) => (variant.counts ?? COUNTS).map((count) => measure(stage, variant, count))),
  );
  const head = ['program', 'replicas', `writes in ${WINDOW_MS / 1000} s`, 'reads', 'requests a second'];
  return { tables: [table(head, rows)] };
}
