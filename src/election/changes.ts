// The one place that works out what a step changed, and tells those who listen.
import type { Summary } from './machine/summary.ts';
import type { ElectionChange } from './view.ts';

/** All but the end of a spell, which the machine reports itself, with its cause. */
export function changesBetween(before: Summary, after: Summary): ElectionChange[] {
  const changes: ElectionChange[] = [];
  const differ = (...keys: (keyof Summary)[]): boolean => keys.some((key) => before[key] !== after[key]);
  if (differ('failure')) {
    const { failure } = after;
    changes.push(failure === null ? { type: 'requests-recovered' } : { type: 'request-failed', failure });
  }
  if (after.informed && !before.informed) changes.push({ type: 'informed' });
  if (after.token !== null) {
    if (differ('token')) changes.push({ type: 'began', token: after.token });
    else if (
      before.heldUntil?.mono !== after.heldUntil?.mono ||
      before.deadline?.mono !== after.deadline?.mono
    )
      changes.push({ type: 'renewed' });
    if (after.state === 'draining' && before.state === 'leader') changes.push({ type: 'draining' });
  }
  if (differ('otherHolder', 'otherHolderAddress', 'otherHolderId', 'otherHolderProxy'))
    changes.push({ type: 'holder-changed' });
  if (differ('state', 'reason', 'lock')) changes.push({ type: 'state-changed', state: after.state });
  if (differ('fitness')) changes.push({ type: 'fitness-changed', fitness: after.fitness });
  if (differ('frozen')) changes.push({ type: after.frozen ? 'frozen' : 'unfrozen' });
  if (before.resuming && !after.resuming) changes.push({ type: 'resume-settled' });
  if (after.leaving && !before.leaving) changes.push({ type: 'leaving' });
  return changes;
}

type Listener = (changes: readonly ElectionChange[]) => void;

export class Subscribers {
  readonly #listeners = new Set<Listener>();
  readonly #onError: (error: unknown) => void;

  constructor(onError: (error: unknown) => void) {
    this.#onError = onError;
  }

  add(listener: Listener): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** A listener that throws keeps neither the others nor the election from going on. */
  tell(changes: readonly ElectionChange[]): void {
    if (changes.length === 0) return;
    for (const listener of this.#listeners) {
      try {
        listener(changes);
      } catch (error) {
        this.#onError(error);
      }
    }
  }
}
