// npm run mutate -- [--only PATTERN] [--runs N] [--verbose]: shows that the simulation can fail.
import { parseArgs } from 'node:util';
import { loadSimulation } from './load.ts';
import { MUTATIONS } from './mutations.ts';
import { SHARD_MUTATIONS } from './shard-mutations.ts';

const { values } = parseArgs({
  options: {
    verbose: { type: 'boolean' },
    only: { type: 'string', default: '' },
    runs: { type: 'string', default: '100000' },
  },
});
const chosen = [...MUTATIONS, ...SHARD_MUTATIONS].filter(({ rule, name }) =>
  new RegExp(values.only).test(`${rule} ${name}`),
);

/** Where to begin for those that few seeds catch. After a change of the scenarios it merely takes longer. */
const FIRST_SEEDS: Record<string, number> = {
  'validity runs from the reply': 19_500,
  'an unanswered release has not landed': 6600,
  "validity is the later lock's": 23_600,
  "a waiting claimant's record is short": 5700,
  'shards: a table that has gone back is believed': 309_700,
  'shards: a gate that stays open is ignored': 5600,
  "shards: the duration does not cover a member's own": 27_600,
};

const original = await loadSimulation();
let survived = 0;
for (const mutation of chosen) {
  const { failure } = (await loadSimulation(mutation)).simulate(
    FIRST_SEEDS[mutation.name] ?? 1,
    Number(values.runs),
    mutation.sharded,
  );
  // A seed that fails anyway would prove nothing.
  const anyway = failure && original.simulate(failure.seed, 1, mutation.sharded).failure;
  if (anyway) throw new Error(`without any mutation, ${anyway.report}`);
  const verdict = failure
    ? `caught at seed ${failure.seed}: ${failure.rule}`
    : `SURVIVED ${values.runs} runs`;
  console.log(`rule ${String(mutation.rule).padEnd(2)}  ${mutation.name.padEnd(50)} ${verdict}`);
  if (failure === null) survived++;
  else if (values.verbose) console.log(failure.report);
}
console.log(`${chosen.length - survived} passed, ${survived} failed`);
process.exitCode = survived === 0 ? 0 : 1;
