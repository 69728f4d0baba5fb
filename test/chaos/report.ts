import type { Ledger } from '../harness/ledger.ts';
import type { Arena } from './arena.ts';
import type { Growth } from './growth.ts';

const FAULTS_A_MINUTE = 10;

export interface Run {
  readonly seed: string;
  /** As asked for. */
  readonly durationMs: number;
  readonly startedAt: number;
  endedAt: number;
  readonly arenas: Arena[];
  readonly growth: Growth[];
  readonly errors: string[];
}

const seconds = (ms: number) => `${(ms / 1000).toFixed(1)} s`;

/** From one spell's last yes over HTTP to the next one's first. */
function gapsMs({ spells }: Ledger, { startedAt }: Run): number[] {
  return spells.slice(1).map(({ seenAt }, index) => {
    const before = spells[index];
    return Math.max(0, seenAt - Math.max(before.answeredAt, before.seenAt, startedAt));
  });
}

interface Part {
  rows: (string | number)[][];
  failures: (string | false)[];
}

function proxyPart({ traffic }: Arena): Part {
  const violations = traffic.violations();
  const statuses = traffic.requests.map(({ status }) => status);
  const count = (status: number) => statuses.filter((each) => each === status).length;
  return {
    rows: [
      ['requests to the proxy', statuses.length],
      ...[...new Set(statuses)]
        .toSorted((a, b) => a - b)
        .map((status) => [`  ${status || 'connection failed'}`, count(status)]),
      ['wrong deliveries', violations.length],
    ],
    failures: [...violations, count(200) === 0 && 'no request was ever served'],
  };
}

function electionPart(arena: Arena, run: Run): Part {
  const { plan, ledgers, store, faults } = arena;
  const violations = arena.violations();
  const overlaps = violations.filter((violation) => violation.startsWith('overlap:')).length;
  const gaps = ledgers.flatMap((ledger) => gapsMs(ledger, run));
  // With shards, the mean of them all.
  const leaderlessMs = gaps.reduce((sum, gap) => sum + gap, 0) / ledgers.length;
  const share = Math.round((100 * leaderlessMs) / (run.endedAt - run.startedAt));
  const kinds = [...new Set(faults)].toSorted();
  const wanted = Math.ceil((FAULTS_A_MINUTE * run.durationMs) / 60_000);
  const traffic = plan.proxied && proxyPart(arena);

  const rows = [
    ['', ''],
    [`${plan.name} election`, `${arena.pods.length} pods`],
    ['faults', faults.length],
    ...kinds.map((kind) => [`  ${kind}`, faults.filter((fault) => fault === kind).length]),
    ...(kinds.includes('transfer') ? [['transfers that succeeded', arena.transfers]] : []),
    ['spells', arena.witness.spells.length],
    ['overlaps', overlaps],
    ['other violations', violations.length - overlaps],
    ['accepted writes', store.accepted],
    ['refused writes', store.refused],
    [
      'time without a leader',
      `${seconds(leaderlessMs)} (${share}%), longest ${seconds(Math.max(0, ...gaps))}`,
    ],
    ...(traffic?.rows ?? []),
  ];
  const failures = [
    ...violations,
    ...[...store.shared].map((token) => `two apps wrote with ${token}`),
    ...(traffic?.failures ?? []),
    faults.length < wanted && `${faults.length} faults are too few for this duration: ${wanted} wanted`,
    store.accepted === 0 && 'no app ever wrote',
  ];
  return { rows, failures: failures.map((failure) => failure && `${plan.name}: ${failure}`) };
}

export function report(run: Run): { lines: string[]; failures: string[] } {
  const parts = run.arenas.map((arena) => electionPart(arena, run));
  const growth = run.growth.map((each) => ({ name: each.sidecar.identity, ...each.verdict() }));
  const rows = [
    ['seed', run.seed],
    ['duration', seconds(run.endedAt - run.startedAt)],
    ...growth.map(({ name, text }) => [`sidecar ${name}`, text]),
    ...parts.flatMap((part) => part.rows),
  ];
  const failures = [
    ...parts.flatMap((part) => part.failures),
    ...run.errors,
    ...growth.map(({ name, flat, text }) => !flat && `sidecar ${name} did not stay flat: ${text}`),
  ];
  return {
    lines: rows.map(([label, value]) => `${String(label).padEnd(30)}${value}`.trimEnd()),
    failures: failures.filter((failure) => failure !== false),
  };
}
