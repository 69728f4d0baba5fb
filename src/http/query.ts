import { parseDuration } from '../duration.ts';
import { quote } from '../errors.ts';
import { objectOf } from '../json.ts';
import type { Route } from './schemas.ts';

export interface Query {
  readonly texts: Readonly<Partial<Record<string, string>>>;
  readonly durationsMs: Readonly<Partial<Record<string, number>>>;
}

/** Checks a query against its route's schema. A misspelt `for` would weaken the gate, so none is ignored. */
export function readQuery({ query: schema }: Route, raw: unknown): Query | { readonly problem: string } {
  const durationsMs: Record<string, number> = {};
  const texts: Record<string, string> = {};
  if (schema === null) return { texts, durationsMs };
  for (const [name, value] of Object.entries(objectOf(raw))) {
    if (!Object.hasOwn(schema, name)) {
      return {
        problem: `unknown parameter ${quote(name)}: this route takes ${Object.keys(schema).join(', ')}`,
      };
    }
    if (typeof value !== 'string') return { problem: `${name} is given more than once: give it once` };
    if (schema[name]?.format === 'go-duration') {
      const duration = parseDuration(value);
      if ('problem' in duration) return { problem: `${name} ${duration.problem}` };
      durationsMs[name] = duration.ms;
    } else {
      texts[name] = value;
    }
  }
  return { texts, durationsMs };
}
