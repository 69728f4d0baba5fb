// Three elections and their apps under random faults, on one real API server.
import { createHash, randomInt } from 'node:crypto';
import { Command, InvalidArgumentError } from 'commander';
import { Scope, sleep, TIMINGS, type ApiServer } from '../harness/index.ts';
import { Arena, PLANS } from './arena.ts';
import { FAULT_KINDS, LONGEST_MS } from './faults.ts';
import { Growth } from './growth.ts';
import { report, type Run } from './report.ts';

/** Shorter than most faults, so that they pile up. */
const MEAN_GAP_MS = 4000;
const AIMED_AT_LEADER = 0.7;

function parseDuration(text: string): number {
  const [, amount, unit] = /^(\d+(?:\.\d+)?)(s|m|h)$/.exec(text) ?? [];
  const ms = Number(amount) * ({ s: 1000, m: 60_000, h: 3_600_000 }[unit] ?? NaN);
  if (!(ms >= 60_000)) throw new InvalidArgumentError('Give a minute or more, such as 90s, 20m or 1h.');
  return ms;
}

/** In [0, 1). The seed fixes each fault's kind, length and time; who leads by then is up to the sidecars. */
function draw(seed: string, turn: number, what: string): number {
  return createHash('sha256').update(`${seed} ${turn} ${what}`).digest().readUInt32BE() / 2 ** 32;
}

const pick = <T>(choices: T[], random: number) => choices.at(Math.floor(random * choices.length));

/** Only one fault at a time may need the API server to itself, whichever election it is drawn for. */
const control = { name: '', busy: false };

async function storm(run: Run, arena: Arena, server: ApiServer) {
  const { plan, pods } = arena;
  const kinds = FAULT_KINDS[plan.name].flatMap((kind) => Array.from({ length: kind.weight }, () => kind));
  const operator = { name: '', busy: false };
  const strikes: Promise<unknown>[] = [];
  const elapsedMs = () => performance.now() - run.startedAt;

  for (let turn = 0; elapsedMs() < run.durationMs && run.errors.length === 0; turn++) {
    const random = (what: string) => draw(run.seed, turn, `${plan.name} ${what}`);
    await sleep((0.25 + 1.5 * random('gap')) * MEAN_GAP_MS);
    for (const { busy, sidecar } of pods) {
      if (!busy && !sidecar.running) run.errors.push(`A sidecar ended by itself:\n${sidecar.report()}`);
    }
    if (arena.violations().length > 0) run.errors.push(`Stopped at a violation in the ${plan.name} election`);

    const kind = pick(kinds, random('kind'))!;
    const free = pods.filter(({ busy, mortal }) => !busy && (mortal || kind.target !== 'mortal pod'));
    const leader = free.find(({ name }) => name === arena.ledgers[0].spells.at(-1)?.party.identity);
    const pod = (random('aim') < AIMED_AT_LEADER && leader) || pick(free, random('pod'));
    const target = kind.target === 'server' ? control : kind.target === 'operator' ? operator : pod;
    if (!pod || !target || target.busy) continue;

    const time = (elapsedMs() / 1000).toFixed(1).padStart(7);
    console.log(`${time} s  ${plan.name.padEnd(9)}${kind.name}${target.name && `: ${target.name}`}`);
    arena.faults.push(kind.name);
    target.busy = true;
    const strike = kind.strike({ arena, server, pod, forMs: (0.1 + 0.9 * random('length')) * LONGEST_MS });
    strikes.push(
      strike.catch((error) => run.errors.push(`${kind.name}: ${error}`)).finally(() => (target.busy = false)),
    );
  }
  await Promise.all(strikes);
}

async function chaos(scope: Scope, seed: string, durationMs: number): Promise<Run> {
  const server = await scope.apiServer();
  const arenas = await Promise.all(PLANS.map((plan) => Arena.open(scope, server, plan)));
  const growth = arenas.flatMap(({ pods, traffic }) =>
    pods.filter(({ mortal }) => !mortal).map(({ sidecar }) => new Growth(sidecar, traffic.clients)),
  );
  const run: Run = {
    seed,
    durationMs,
    startedAt: performance.now(),
    endedAt: NaN,
    arenas,
    growth,
    errors: [],
  };
  const goesOn = () => Number.isNaN(run.endedAt);
  const sampling = growth.map(async (each) => {
    // One request at a time, or those that queue up for a frozen sidecar would count as its descriptors.
    while (goesOn()) await each.sample().then(() => sleep(1000));
  });
  const sampled = Promise.all(sampling).catch((error) => run.errors.push(`No process metrics: ${error}`));
  const clients = arenas.filter(({ plan }) => plan.proxied).map(({ traffic }) => traffic.send(goesOn));

  await Promise.all(arenas.map((arena) => storm(run, arena, server)));
  for (const arena of arenas)
    await arena.settled().catch((error) => run.errors.push(`After the last fault: ${error} ${error.cause}`));
  run.endedAt = performance.now();
  await Promise.all([sampled, ...clients]);
  return run;
}

const options = new Command('npm run chaos --')
  .option('--duration <time>', 'how long the faults go on (default: 20m)', parseDuration)
  .option('--seed <text>', 'fixes the order of the faults', String(randomInt(2 ** 31)))
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
  .parse()
  .opts<{ duration?: number; seed: string }>();

if (process.platform !== 'linux') {
  console.error('The chaos run needs Linux: elsewhere the metrics do not count file descriptors.');
  process.exit(2);
}
const { leaseMs, deadlineMs, retryMs } = TIMINGS;
console.log(`Seed ${options.seed}; lease ${leaseMs} ms, deadline ${deadlineMs} ms, retry ${retryMs} ms.`);
const scope = new Scope();
try {
  const { lines, failures } = report(await chaos(scope, options.seed, options.duration ?? 20 * 60_000));
  if (failures.length > 0) console.error(scope.report());
  console.log(['', ...lines, '', ...failures.map((failure) => `FAILED: ${failure}`)].join('\n'));
  if (failures.length > 0) process.exitCode = 1;
  else console.log('Passed.');
} finally {
  await scope.close();
}
