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

const original = await loadSimulation();
let survived = 0;
for (const mutation of chosen) {
  const { failure } = (await loadSimulation(mutation)).simulate(1, Number(values.runs), mutation.sharded);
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
