// The demo's first scene: one leader, a handover and a crash.
import { type JsonObject, textOf } from '../json.ts';
import { LEASE_SECONDS, NAMES, type Stage } from './demo-stage.ts';

interface Spell {
  readonly name: string;
  readonly token: string;
  readonly startedAt: number;
}

export async function playLeader(stage: Stage): Promise<void> {
  const spells: Spell[] = [];
  const narrate = (name: string, status: JsonObject): string | null => {
    const [token, holder] = [textOf(status.token), textOf(status.holder)];
    if (token !== null) {
      if (!spells.some((spell) => spell.token === token))
        spells.push({ name, token, startedAt: performance.now() });
      return `LEADS with token ${token}`;
    }
    if (holder !== null) return `follows ${holder}`;
    return status.state === 'waiting'
      ? 'waits: the lock is new, so an earlier leader may still be out there'
      : null;
  };
  /** Waits for a spell after the first `known`, and for the others to name its leader. */
  const settled = (known: number): Promise<Spell> =>
    stage.until(() => {
      const spell = spells.slice(known).at(-1) ?? null;
      const agreed = [...stage.said].every(
        ([name, what]) => name === spell?.name || what === `follows ${spell?.name}`,
      );
      return agreed ? spell : null;
    });
  const end = async ({ name }: Spell, signal: NodeJS.Signals, meaning: string): Promise<[Spell, number]> => {
    const signalledAt = performance.now();
    stage.signal(name, signal, meaning);
    const next = await settled(spells.length);
    return [next, next.startedAt - signalledAt];
  };

  console.log(`Three sidecars share a local lock with a lease of ${LEASE_SECONDS}s.`);
  console.log('Each line is what one of them tells its app, over HTTP.\n');
  for (const name of NAMES) stage.start(name, ['--election=demo'], narrate);
  const first = await settled(0);
  const [second, handoverMs] = await end(first, 'SIGTERM', 'it shuts its gate and releases the lock');
  const [third, crashMs] = await end(second, 'SIGKILL', 'the lock must run out');

  console.log(`\nhandover  ${first.name} to ${second.name} took ${handoverMs.toFixed(0)} ms`);
  console.log(`crash     ${second.name} to ${third.name} took ${(crashMs / 1000).toFixed(1)} s`);
  console.log(`tokens    ${spells.map(({ token }) => token).join(', ')}`);
}
