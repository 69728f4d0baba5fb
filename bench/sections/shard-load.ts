// What the most members that an election can have cost, beside one Lease for each shard.
import { lockPath, sleep } from '../../test/harness/index.ts';
import { steadyLoad } from '../counters.ts';
import { startPeerCrowd } from '../crowd.ts';
import { Members, SHARD_COUNTS } from '../members.ts';
import { figure, median, type Report, table, whole } from '../report.ts';
import { RETRY_MS, type Stage } from '../stage.ts';
import { cpuMeter, memoryOf } from '../usage.ts';

const MEMBERS = 32;

/** The JSON size of every Lease whose name passes the test. */
async function storedKiB({ api, namespace }: Stage, wanted: (name: string) => boolean): Promise<number> {
  const { items }: { items: { metadata: { name: string } }[] } = await api.get(lockPath('leases', namespace));
  return JSON.stringify(items.filter(({ metadata }) => wanted(metadata.name))).length / 1024;
}

async function load(stage: Stage, wanted: (name: string) => boolean): Promise<string[]> {
  const { writes, reads, events, server } = await steadyLoad(stage);
  const size = await storedKiB(stage, wanted);
  const requests = writes + reads;
  // Only leasehold's members watch, and each event carries their whole Lease.
  const watched = Math.floor(events) * size;
  return [requests, (requests * RETRY_MS) / 1000 / MEMBERS, size, watched, server].map(figure);
}

export async function shardLoad(stage: Stage): Promise<Report> {
  const rows = [];
  for (const shards of SHARD_COUNTS) {
    const members = await Members.start(stage, shards, MEMBERS);
    await sleep(RETRY_MS);
    const meters = members.servers.map(({ proc }) => cpuMeter(proc));
    const cells = await load(stage, (name) => name === members.election);
    const millicores = median(meters.map((read) => read()));
    const resident = median(members.servers.map(({ proc }) => memoryOf(proc).residentMiB));
    const { length: disturbed } = await members.disturbed();
    await members.stop();
    rows.push(['leasehold', whole(shards), ...cells, figure(millicores), figure(resident), disturbed]);
  }
  // At the larger count the peer would send ten thousand requests a second.
  const [shards] = SHARD_COUNTS;
  await startPeerCrowd(stage, { elections: shards, candidates: MEMBERS });
  rows.push([
    'client-go, a Lease a shard',
    whole(shards),
    ...(await load(stage, (name) => name.startsWith('crowd'))),
    '',
    '',
    '',
  ]);

  const head = [
    `${MEMBERS} members`,
    'shards',
    'requests a second',
    'for each member and P',
    'stored, KiB',
    'all watches, KiB a second',
    'API server, millicores',
    'a member, millicores',
    'a member, MiB',
    'members disturbed',
  ];
  return { tables: [table(head, rows)] };
}
