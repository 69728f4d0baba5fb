// The demo's second scene: shards spread over the replicas that join, and pass on from one that leaves.
import { type JsonObject, listOf, objectOf } from '../json.ts';
import { formatRanges } from '../ranges.ts';
import { NAMES, type Stage } from './demo-stage.ts';

const SHARDS = 12;
// The folder is new, so there is no earlier owner to wait for.
const FLAGS = ['--election=demo-shards', `--shards=${SHARDS}`, '--new-lock-wait=0s'];

export async function playShards(stage: Stage): Promise<void> {
  const held = new Map<string, readonly number[]>();
  const narrate = (name: string, document: JsonObject): string | null => {
    if (document.held === undefined) return null;
    const shards = listOf(document.held).map((each) => Number(objectOf(each).shard));
    held.set(name, shards);
    return shards.length === 0 ? 'holds no shard yet' : `HOLDS shards ${formatRanges(shards)}`;
  };
  const even = (): Promise<true> =>
    stage.until(
      () =>
        [...stage.said.keys()].every((name) => held.get(name)?.length === SHARDS / stage.said.size) || null,
    );

  const [first, ...others] = NAMES;
  console.log(`\nNow a new election has --shards ${SHARDS}, so every replica can work.\n`);
  stage.start(first, FLAGS, narrate);
  await even();

  stage.announce(
    first,
    `is joined by ${others.join(' and ')}: it keeps its promises, then hands shards over`,
  );
  for (const name of others) stage.start(name, FLAGS, narrate);
  await even();

  const leaving = formatRanges(held.get(first) ?? []);
  const signalledAt = performance.now();
  stage.signal(first, 'SIGTERM', 'only its shards move');
  await even();
  console.log(
    `\nshards    ${leaving} had new owners after ${(performance.now() - signalledAt).toFixed(0)} ms`,
  );
}
