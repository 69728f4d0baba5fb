import { expect } from 'vitest';
import { until } from '../harness/index.ts';
import { spellsOf, type Spell } from './journal.ts';
import { PATIENT, type Namespace } from './namespace.ts';

const LINE = /^\[pod\/(?<pod>[^/]+)\/[^\]]+\] (?<time>\S+) .*token (?<token>\d+)/gm;

/** The spells of apps that know no journal, and log each write with "token N". Waits for three fresh writes. */
export async function loggedSpells(namespace: Namespace, selector: string): Promise<Spell[]> {
  const since = Date.now();
  const options = ['--selector', selector, '--container=app', '--prefix', '--timestamps', '--tail=-1'];
  const writes = await until(
    async () => {
      const lines = [...(await namespace.kubectl('logs', ...options)).matchAll(LINE)];
      const writes = lines.map(({ groups }) => {
        const { pod, time, token } = groups!;
        return { pod, token, at: Date.parse(time) };
      });
      return writes.filter(({ at }) => at >= since).length >= 3 && writes;
    },
    'an app to log its writes',
    PATIENT,
  );
  return spellsOf(writes);
}

/** Waits for the spell that follows so many in those logs, which must also be the last. */
export async function loggedSuccessor(namespace: Namespace, selector: string, past = 1): Promise<Spell> {
  await until(async () => (await loggedSpells(namespace, selector)).length > past, 'another spell', PATIENT);
  const spells = await loggedSpells(namespace, selector);
  expect(spells).toHaveLength(past + 1);
  return spells[past];
}
