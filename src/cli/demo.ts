// `leasehold demo`: real sidecars on the local lock, with one leader and then with shards.
import { playLeader } from './demo-leader.ts';
import { playShards } from './demo-shards.ts';
import { Stage } from './demo-stage.ts';

export async function demo(): Promise<number> {
  const stage = new Stage();
  process.on('exit', () => stage.cleanUp());
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));
  await playLeader(stage);
  stage.clear();
  await playShards(stage);
  return 0;
}
