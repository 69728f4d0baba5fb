// `leasehold step-down`, `pause` and `resume`: call the route of that name on the sidecar.
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { EnvironmentError, messageOf, quote } from '../errors.ts';
import { print, shown } from '../inspect/text.ts';
import { type JsonObject, parseObject, textOf } from '../json.ts';
import type { Settings } from './flags.ts';
import { durationMs, listenAddress } from './values.ts';

export type Call = 'step-down' | 'pause' | 'resume';

const TIMEOUT_MS = 5000;
/** The sidecar takes these calls only from loopback, wherever else it listens. */
const LOOPBACK_FOR: Partial<Record<string, string>> = {
  '': '127.0.0.1',
  '0.0.0.0': '127.0.0.1',
  localhost: '127.0.0.1',
  '::': '::1',
};

function queryOf(settings: Settings): string {
  const query = new URLSearchParams();
  // With hostNetwork the port may be another pod's.
  const identity = settings.given('identity');
  if (identity !== undefined) query.set('identity', identity.text);
  for (const name of ['cooldown', 'delay']) {
    const setting = settings.flag(name);
    if (setting !== undefined) query.set(name, `${durationMs(setting).toFixed(3)}ms`);
  }
  return query.size > 0 ? `?${query.toString()}` : '';
}

/** Returns the body of the answer, which must have this status. */
async function ask(settings: Settings, method: string, path: string, expected: number): Promise<string> {
  const listen = settings.get('listen');
  const address = listenAddress(listen);
  const options = {
    ...(address.kind === 'unix'
      ? { socketPath: address.path }
      : { host: LOOPBACK_FOR[address.host] ?? address.host, port: address.port }),
    method,
    path,
    agent: false,
    signal: AbortSignal.timeout(TIMEOUT_MS),
  };
  const [status, body] = await new Promise<[number | undefined, string]>((resolve, reject) => {
    request(
      options,
      (response) => void text(response).then((said) => resolve([response.statusCode, said]), reject),
    )
      .on('error', reject)
      .end();
  }).catch((error: unknown) => {
    const cause = options.signal.aborted ? 'timed out' : messageOf(error);
    throw new EnvironmentError(
      `no sidecar answers at ${quote(listen.text)} (${cause}): give --listen the sidecar's address`,
    );
  });
  if (status !== expected) {
    const message = textOf(parseObject(body)?.message) ?? quote(body);
    throw new EnvironmentError(`the sidecar at ${quote(listen.text)} answered ${status}: ${message}`);
  }
  return body;
}

/** What the call did, from the sidecar's status before and after it. */
function describe(route: Call, before: JsonObject, after: JsonObject): string {
  const name = shown(textOf(after.identity) ?? '');
  if (route === 'pause') {
    return after.isLeader === true
      ? `${name} is paused, but leads until its spell ends: to end that now, run leasehold step-down.`
      : `${name} is paused, and will not lead until you run leasehold resume.`;
  }
  if (route === 'resume') {
    if (after.state === 'paused') return `${name} still stays out: ${textOf(after.reason)}.`;
    return after.isLeader === true ? `${name} leads, and is not paused.` : `${name} is campaigning.`;
  }
  if (before.isLeader === true) return `${name} has stopped leading, and is handing the lock over.`;
  if (before.state === 'draining') return `${name} was already handing the lock over.`;
  if (before.state === 'waiting') return `${name} was about to lead, and is giving the lock up.`;
  const holder = textOf(before.holder);
  const leader = holder === null ? '' : ` (${shown(holder)} is)`;
  return `${name} is not the leader${leader}, so the lead has not moved. It stays out for the cool-down.`;
}

export async function call(route: Call, settings: Settings): Promise<number> {
  const path = `/v1/${route}${queryOf(settings)}`;
  const before = process.stdout.isTTY ? await ask(settings, 'GET', '/v1/status', 200) : null;
  const after = await ask(settings, 'POST', path, 202);
  if (before === null) process.stdout.write(`${after}\n`);
  else print([describe(route, parseObject(before) ?? {}, parseObject(after) ?? {})]);
  return 0;
}
