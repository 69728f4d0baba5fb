// What a join, a leave and a crash do to the shards of three members.
import { once } from 'node:events';
import { type EventStream, sleep, until } from '../../test/harness/index.ts';
import { Members, SHARD_COUNTS } from '../members.ts';
import { QUIET_MS } from '../replicas.ts';
import { type Report, spread, table, whole, worst } from '../report.ts';
import { longestGapMs, Spells } from '../spells.ts';
import { inParallel, LEASE_MS, RETRY_MS, type Stage } from '../stage.ts';

const MEMBERS = 3;
const MOST_TRIALS = 5;
/** Between the elections, so that their moves seldom meet. */
const STAGGER_MS = 500;

interface Lane {
  members: Members;
  spells: Spells;
  streams: EventStream[];
}

interface Outcome {
  shares: number[];
  moved: number;
  /** The share of the member that came or went. */
  needed: number;
  ms: number;
}

async function openLane(stage: Stage, shards: number): Promise<Lane> {
  const members = await Members.start(stage, shards, MEMBERS);
  const spells = new Spells();
  const streams = await Promise.all(members.servers.map((server) => spells.watch(server)));
  return { members, spells, streams };
}

/** Waits for an even spread, and then for any move that should not follow. */
async function settle({ members, spells }: Lane, lingerMs = RETRY_MS) {
  const shares = () => members.servers.map((server) => spells.heldBy(server));
  await until(() => members.isEven(shares()), 'an even spread', { everyMs: 200, timeoutMs: 3 * LEASE_MS });
  await sleep(lingerMs);
  const moves = spells.takeMoves();
  return { moves, moved: moves.length, shares: shares() };
}

async function join(lane: Lane): Promise<Outcome> {
  const newcomer = await lane.members.add({ 'release-delay': '0s' });
  await lane.spells.watch(newcomer);
  const { moves, ...outcome } = await settle(lane);
  return { ...outcome, needed: Math.floor(lane.members.shards / (MEMBERS + 1)), ms: longestGapMs(moves) };
}

async function leave(lane: Lane): Promise<Outcome> {
  const newcomer = lane.members.servers[MEMBERS];
  const needed = lane.spells.heldBy(newcomer);
  lane.spells.waive(newcomer);
  await newcomer.proc.stop();
  const { moves, ...outcome } = await settle(lane);
  return { ...outcome, needed, ms: longestGapMs(moves) };
}

async function crash(lane: Lane): Promise<Outcome> {
  const [victim] = lane.members.servers;
  const needed = lane.spells.heldBy(victim);
  // The worst moment: it has just renewed.
  await once(lane.streams[0], 'event');
  const killedAt = Date.now();
  await victim.proc.kill();
  const { moves, ...outcome } = await settle(lane);
  return { ...outcome, needed, ms: Math.max(...moves.map(({ after }) => after.from)) - killedAt - LEASE_MS };
}

const STEPS = { 'a fourth joins': join, 'it leaves': leave, 'one crashes (time past L)': crash };

function bounds(values: number[]): string {
  return [...new Set([Math.min(...values), Math.max(...values)])].map(whole).join(' to ');
}

export async function shardMoves(stage: Stage): Promise<Report> {
  const trials = Math.min(MOST_TRIALS, stage.trials);
  const groups = SHARD_COUNTS.map((shards) => inParallel(trials, () => openLane(stage, shards)));
  const lanes = (await Promise.all(groups)).flat();
  await sleep(QUIET_MS);
  const rows = [];
  for (const [name, step] of Object.entries(STEPS)) {
    const outcomes = await Promise.all(
      lanes.map((lane, index) => sleep(index * STAGGER_MS).then(() => step(lane))),
    );
    for (const shards of SHARD_COUNTS) {
      const own = outcomes.filter((_, index) => lanes[index].members.shards === shards);
      const times = own.map(({ ms }) => ms);
      rows.push([
        name,
        whole(shards),
        own.length,
        bounds(own.flatMap(({ shares }) => shares)),
        bounds(own.map(({ moved }) => moved)),
        bounds(own.map(({ needed }) => needed)),
        spread(times),
        worst(times),
      ]);
    }
  }
  const head = [
    `${MEMBERS} members`,
    'shards',
    'trials',
    'each then holds',
    'moved',
    'had to move',
    'without an owner, ms',
    'worst',
  ];
  return { tables: [table(head, rows)] };
}
