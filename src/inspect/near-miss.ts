// What somebody may have meant, who named an election that does not exist.
import type { Place } from '../locks/kinds.ts';
import type { Store } from '../locks/store.ts';
import { scan } from './scan.ts';
import { shown } from './text.ts';

const MAX_HINTS = 3;

/** How many letters must be added, dropped or changed to turn one into the other. */
function editDistance(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, index) => index);
  for (let i = 0; i < a.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < b.length; j++) {
      const [diagonal = 0, above = 0, left = 0] = [row[j], row[j + 1], next[j]];
      next.push(Math.min(diagonal + Number(a[i] !== b[j]), above + 1, left + 1));
    }
    row = next;
  }
  return row.at(-1) ?? 0;
}

/** A sentence, or null if nothing is near or the locks may not be listed. */
export async function nearMiss(store: Store, { election, namespace }: Place): Promise<string | null> {
  const [beside, elsewhere] = await Promise.all([scan(store, { namespace }), scan(store, { election })]);
  const names = [...new Set(beside.found.map((each) => each.election))]
    .map((name) => ({ name, distance: editDistance(name, election) }))
    .filter(({ name, distance }) => distance <= 2 || name.includes(election) || election.includes(name))
    .filter(({ distance }) => distance > 0)
    .toSorted((a, b) => a.distance - b.distance)
    .map(({ name }) => `--election ${shown(name)}`);
  const namespaces = elsewhere.found
    .filter((each) => each.namespace !== namespace)
    .map((each) => `--namespace ${shown(each.namespace)}`);
  const hints = [...new Set([...names, ...namespaces])].slice(0, MAX_HINTS);
  return hints.length === 0 ? null : `Did you mean ${hints.join(' or ')}?`;
}
