// `leasehold list`: every election in a namespace, or in all.
import { electionsOf, listingLines } from '../inspect/listing.ts';
import { scan } from '../inspect/scan.ts';
import { print, remark } from '../inspect/text.ts';
import type { Settings } from './flags.ts';
import { readTarget } from './target.ts';

export async function list(settings: Settings): Promise<number> {
  const { store, namespace } = readTarget(settings);
  const everywhere = settings.flag('all-namespaces') !== undefined;
  const { found, failures } = await scan(store, everywhere ? {} : { namespace });
  const elections = electionsOf(found);

  if (settings.flag('json') !== undefined) print([JSON.stringify(elections)]);
  else if (elections.length > 0) print(listingLines(elections, everywhere));
  else if (failures.length === 0)
    remark(`No elections${everywhere ? '' : ` in the namespace ${namespace}`}.`);
  for (const { message } of failures) remark(`leasehold: the list may be incomplete: ${message}`);
  // Few may list every kind, so a refusal is an error only if nothing else was found.
  return failures.every(({ kind }) => kind === 'forbidden' && elections.length > 0) ? 0 : 1;
}
