// The gap that a planned move leaves, with every promise kept.
import { bundle, NODE, sleep, toArgs, until } from '../../test/harness/index.ts';
import { openLimit } from '../limit.ts';
import { Replicas } from '../replicas.ts';
import { ratio, type Report, spread, table, times, worst } from '../report.ts';
import { longestGapMs, Spells } from '../spells.ts';
import { DEFAULT_DELAY, inParallel, RETRY_MS, type Stage } from '../stage.ts';

/** Between the elections, so that their moves seldom meet. */
const STAGGER_MS = 400;
/** All their commands have started before the first move is due. */
const LANES = 8;

async function openLane(stage: Stage) {
  const { election, leader, followers } = await Replicas.start(
    stage,
    'leasehold',
    3,
    async () => DEFAULT_DELAY,
  );
  const servers = [leader, ...followers];
  const spells = new Spells();
  await Promise.all(servers.map((server) => spells.watch(server)));

  return async (round: number) => {
    const target = servers[(round + 1) % servers.length];
    const flags = { election, kubeconfig: stage.kubeconfig, to: target.flags.identity };
    const since = Date.now();
    const command = stage.spawn(NODE, [bundle(), 'transfer', ...toArgs(flags)]);
    if ((await command.exited).code !== 0) throw new Error(`A transfer failed\n${command.report()}`);
    await until(() => spells.heldBy(target), 'the event of the new leader');
    const moves = spells.takeMoves();
    if (moves.length !== 1) throw new Error(`One transfer moved the lead ${moves.length} times`);
    return { gapMs: longestGapMs(moves), seconds: (moves[0].after.from - since) / 1000 };
  };
}

export async function transfer(stage: Stage): Promise<Report> {
  const lanes = await inParallel(Math.min(LANES, stage.trials), () => openLane(stage));
  const trials: { gapMs: number; seconds: number }[] = [];
  for (let round = 0; trials.length < stage.trials; round++) {
    await sleep(RETRY_MS);
    const used = lanes.slice(0, stage.trials - trials.length);
    trials.push(
      ...(await Promise.all(used.map((move, index) => sleep(index * STAGGER_MS).then(() => move(round))))),
    );
  }
  const limit = await openLimit(stage);
  const bare = [];
  while (bare.length < stage.trials) bare.push(await limit());

  const gaps = trials.map(({ gapMs }) => gapMs);
  const head = [
    'trials',
    'without a leader, ms',
    'worst',
    'of the limit',
    'from the command to the new leader, s',
  ];
  const row = [
    gaps.length,
    spread(gaps),
    worst(gaps),
    times(ratio(gaps, bare)),
    spread(trials.map(({ seconds }) => seconds)),
  ];
  return { tables: [table(head, [row])] };
}
