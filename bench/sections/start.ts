import { sleep } from '../../test/harness/index.ts';
import { ratio, type Report, spread, table, times } from '../report.ts';
import { PROGRAMS, type Stage } from '../stage.ts';

/** Time for the kernel to clear up after the last process. */
const PAUSE_MS = 20;

export async function start(stage: Stage): Promise<Report> {
  const runs = PROGRAMS.map((program) => ({ program, ms: [] as number[] }));
  // The first round only fills the page cache.
  for (let round = 0; round <= stage.trials; round++) {
    for (const { program, ms } of runs) {
      const election = await stage.election();
      await sleep(PAUSE_MS);
      const { proc, startMs } = await stage.launch(program, election);
      await proc.kill();
      if (round > 0) ms.push(startMs);
    }
  }

  const [, , bare] = runs;
  const rows = runs.map(({ program, ms }) => [program, ms.length, spread(ms), times(ratio(ms, bare.ms))]);
  return {
    tables: [table(['program', 'trials', 'start to first answer, ms', 'of bare Node'], rows)],
  };
}
