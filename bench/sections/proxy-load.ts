// The proxy under strain: a large body must not fill its memory, and full load must not end a spell.
import { once } from 'node:events';
import { createServer, type IncomingMessage, request as httpRequest } from 'node:http';
import type { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { request } from '../../test/harness/index.ts';
import { type Protocol, PROTOCOLS, proxiedPair, proxyUrl } from '../proxies.ts';
import type { Replicas } from '../replicas.ts';
import { figure, type Report, table, whole } from '../report.ts';
import { Spells } from '../spells.ts';
import { LEASE_MS, type Stage } from '../stage.ts';
import { memoryOf } from '../usage.ts';
import { wrk } from '../wrk.ts';

const MIB = Buffer.alloc(2 ** 20);
const BODIES_MIB = [128, 2048];
const CONNECTIONS = 256;

function send(mib: number, to: Writable): Promise<void> {
  return pipeline(Array<Buffer>(mib).fill(MIB), to);
}

async function receivedMiB(body: IncomingMessage): Promise<number> {
  let bytes = 0;
  for await (const chunk of body) bytes += chunk.length;
  return bytes / MIB.length;
}

async function roundTrip(url: string, mib: number): Promise<void> {
  const upload = httpRequest(url, { method: 'POST', agent: false });
  const [[response]] = await Promise.all([once(upload, 'response'), send(mib, upload)]);
  const back = await receivedMiB(response);
  if (back !== mib) throw new Error(`${back} of ${mib} MiB came back, with status ${response.statusCode}`);
}

const peakMiB = ({ leader, followers }: Replicas) =>
  figure(Math.max(...[leader, ...followers].map(({ proc }) => memoryOf(proc).peakMiB)));

async function bodies(stage: Stage, protocol: Protocol, app: string): Promise<string[]> {
  const pair = await proxiedPair(stage, protocol, app);
  const peaks = [peakMiB(pair)];
  for (const mib of BODIES_MIB) {
    await roundTrip(proxyUrl(pair.followers[0]), mib);
    peaks.push(peakMiB(pair));
  }
  await pair.stop();
  return peaks;
}

async function fullLoad(stage: Stage, protocol: Protocol, app: string): Promise<(string | number)[]> {
  const pair = await proxiedPair(stage, protocol, app);
  const spells = new Spells();
  const servers = [pair.leader, ...pair.followers];
  await Promise.all(servers.map((server) => spells.watch(server)));
  const token = async () => (await request(pair.leader.gate)).json.token;
  const before = await token();
  await Promise.all(servers.map((server) => wrk(stage, proxyUrl(server), CONNECTIONS / 2, LEASE_MS)));
  if ((await token()) !== before) throw new Error(`Full load ended a spell\n${pair.leader.proc.report()}`);
  const cells = [peakMiB(pair), spells.takeMoves().length];
  await pair.stop();
  return cells;
}

export async function proxyLoad(stage: Stage): Promise<Report> {
  const mirror = createServer((body, response) => {
    receivedMiB(body)
      .then((mib) => send(mib, response))
      .catch(() => response.destroy());
  });
  const mirrorAddress = `127.0.0.1:${await stage.scope.serve(mirror)}`;
  const app = new URL((await stage.launch('bare Node', 'none')).gate).host;
  const rows = [];
  for (const protocol of PROTOCOLS) {
    rows.push([
      protocol.toUpperCase(),
      ...(await bodies(stage, protocol, mirrorAddress)),
      ...(await fullLoad(stage, protocol, app)),
    ]);
  }
  const head = [
    'peak memory, MiB',
    'at the start',
    ...BODIES_MIB.map((mib) => `after a body of ${whole(mib)} MiB`),
    'at full load',
    'spells ended',
  ];
  return { tables: [table(head, rows)] };
}
