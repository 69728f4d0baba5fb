// A worker that asks its sidecar, works for a moment, and writes with the token. Frozen in that moment, it writes late.
import { setTimeout as sleep } from 'node:timers/promises';

const [name, gate, store] = process.argv.slice(2);
const WORK_MS = 100;

for (;;) {
  const answer = await fetch(gate, { signal: AbortSignal.timeout(1000) })
    .then((reply) => reply.json())
    .catch(() => null);
  await sleep(WORK_MS);
  // To the store, a plain election is one shard.
  const held = answer?.held ?? (answer?.isLeader ? [{ shard: 0, token: answer.token }] : []);
  for (const { shard, token } of held) {
    await fetch(`${store}/?app=${name}&shard=${shard}&token=${token}`, { method: 'POST' }).catch(() => {});
  }
}
