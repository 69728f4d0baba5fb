// A lock in a folder, for processes on one machine.
//
// Each state is a file that never changes, named `<version>-<random>`. The folder `head` holds one empty file
// with the present state's name. Renaming that file is the compare-and-swap: it fails if another rename came
// first, and it leaves nothing locked when a process is frozen or killed.
import { randomUUID } from 'node:crypto';
import { type FSWatcher, mkdirSync, watch } from 'node:fs';
import { mkdir, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf, messageOf } from '../errors.ts';
import { type JsonObject, objectOf, parseObject } from '../json.ts';
import { type Failed, failed } from '../failure.ts';
import type { Place } from './kinds.ts';
import type { Change, ReadOutcome, Snapshot, Stamp, Stored, Watcher, WriteOutcome } from './lock.ts';
import { toStored, withChange } from './object.ts';
import { fits, type Patch, type PatchableLock, patched } from './patch.ts';

const STATE_NAME = /^(\d{1,19})-([\da-f-]{36})$/;
const READ_ATTEMPTS = 20;

/** A state's `uid` is the random part of its name. */
function nameOf({ version, uid }: Stored): string {
  return `${version}-${uid}`;
}

function stateNamed(name: string, object: JsonObject): Stored {
  const [, resourceVersion, uid] = STATE_NAME.exec(name) ?? [];
  const stored = toStored('spec', {
    ...object,
    metadata: { ...objectOf(object.metadata), resourceVersion, uid },
  });
  if (stored === null) throw new Error(`${name} is not the name of a state`);
  // The uid changes with every write here, so it must not count as a change of record (rule 4).
  return { ...stored, fingerprint: stored.fingerprint.replace(stored.uid, '') };
}

/** At least Unix microseconds, so that tokens outlive the folder. */
function nameAfter(version: bigint): string {
  const now = BigInt(Date.now()) * 1000n;
  return `${now > version ? now : version + 1n}-${randomUUID()}`;
}

async function unlessMissing<T>(work: Promise<T>): Promise<T | null> {
  try {
    return await work;
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return null;
    throw error;
  }
}

export class LocalLock implements PatchableLock {
  readonly #folder: string;
  readonly #head: string;
  readonly #timeoutMs: number;

  constructor(localDir: string, { namespace, election }: Place, timeoutMs: number) {
    this.#folder = join(localDir, namespace, election);
    this.#head = join(this.#folder, 'head');
    this.#timeoutMs = timeoutMs;
  }

  read(): Promise<ReadOutcome> {
    return this.#attempt('read', this.#read());
  }

  create(stamp: Stamp): Promise<WriteOutcome> {
    return this.#attempt('create', this.#create(stamp));
  }

  swap(base: Stored, change: Change): Promise<WriteOutcome> {
    return this.#attempt('update', this.#swap(base, withChange('spec', base.object, change)));
  }

  patch(patch: Patch): Promise<WriteOutcome> {
    return this.#attempt('patch', this.#patch(patch));
  }

  watch(watcher: Watcher): () => void {
    let folder: FSWatcher | undefined;
    let stopped = false;
    let reads = Promise.resolve();
    let queued = false;
    let last: bigint | null = null;
    const stop = (): void => {
      stopped = true;
      folder?.close();
    };
    const end = (error: unknown): void => {
      if (stopped) return;
      stop();
      watcher.ended(error === null ? null : this.#failed('watch', error).failure);
    };
    const look = async (): Promise<void> => {
      queued = false;
      const snapshot = await this.#read();
      if (stopped || snapshot.version === last) return;
      const deletedAt = (last ?? 0n) + 1n;
      last = snapshot.version;
      if (snapshot.kind === 'stored') return watcher.changed(snapshot);
      watcher.changed({ kind: 'missing', version: deletedAt });
      // The folder that we watch may have gone with the lock.
      end(null);
    };
    const queue = (): void => {
      if (!queued) reads = reads.then(look).catch(end);
      queued = true;
    };
    try {
      mkdirSync(this.#folder, { recursive: true });
      // Every write ends with a change to this folder: a create renames into it, and a swap tidies it.
      folder = watch(this.#folder, queue).on('error', end);
      queue();
    } catch (error) {
      queueMicrotask(() => end(error));
    }
    return stop;
  }

  async #read(): Promise<Snapshot> {
    let unreadable: string | undefined;
    for (let attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
      const names = (await unlessMissing(readdir(this.#head))) ?? [];
      const [name, ...others] = names.filter((each) => STATE_NAME.test(each));
      if (name === undefined && names.length > 0)
        throw new Error(`${this.#head} holds a stray file: empty it`);
      if (name === undefined) return { kind: 'missing', version: null };
      if (others.length > 0) continue;
      const text = await unlessMissing(readFile(join(this.#folder, name), 'utf8'));
      // Either a swap has tidied it away just now, or the state is lost and its past unknown.
      if (text !== null || name === unreadable) {
        const object = parseObject(text ?? '');
        return { ...stateNamed(name, object ?? {}), garbage: object === null ? text : null };
      }
      unreadable = name;
    }
    throw new Error(`${this.#head} does not settle on one state`);
  }

  async #create(stamp: Stamp): Promise<WriteOutcome> {
    const name = nameAfter(0n);
    const object = withChange('spec', {}, { stamp });
    const draft = join(this.#folder, `${name}.head`);
    await mkdir(draft, { recursive: true });
    // A folder can be renamed over another only if that one is missing or empty.
    return this.#commit(name, object, async () => {
      await writeFile(join(draft, name), '');
      await rename(draft, this.#head);
    });
  }

  async #patch(patch: Patch): Promise<WriteOutcome> {
    for (let attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
      const present = await this.#read();
      if (present.kind === 'missing' || !fits(patch, present)) break;
      const outcome = await this.#swap(present, patched(patch, present));
      if (outcome.kind !== 'conflict') return outcome;
    }
    return { kind: 'conflict' };
  }

  async #swap(base: Stored, changed: JsonObject): Promise<WriteOutcome> {
    const name = nameAfter(base.version);
    const object = { ...changed, metadata: { annotations: objectOf(changed.metadata).annotations } };
    const outcome = await this.#commit(name, object, () =>
      rename(join(this.#head, nameOf(base)), join(this.#head, name)),
    );
    if (outcome.kind === 'stored') await this.#tidy(base.version).catch(() => {});
    return outcome;
  }

  async #commit(name: string, object: JsonObject, moveHead: () => Promise<void>): Promise<WriteOutcome> {
    const text = JSON.stringify(object);
    try {
      await writeFile(join(this.#folder, name), text);
      await moveHead();
      return stateNamed(name, parseObject(text) ?? {});
    } catch (error) {
      if (!['ENOENT', 'ENOTEMPTY', 'EEXIST'].includes(codeOf(error) ?? '')) throw error;
      await rm(join(this.#folder, name), { force: true });
      await rm(join(this.#folder, `${name}.head`), { force: true, recursive: true });
      return { kind: 'conflict' };
    }
  }

  /** Removes the states that no swap can reach any more, those of killed processes too. */
  async #tidy(upTo: bigint): Promise<void> {
    for (const entry of await readdir(this.#folder)) {
      const [, version] = STATE_NAME.exec(entry.replace(/\.head$/, '')) ?? [];
      if (version !== undefined && BigInt(version) <= upTo) {
        await rm(join(this.#folder, entry), { force: true, recursive: true });
      }
    }
  }

  #attempt<T>(verb: string, work: Promise<T>): Promise<T | Failed> {
    return new Promise((resolve) => {
      const timer = setTimeout(
        () => resolve(failed('timeout', `cannot ${verb} the local lock ${this.#folder}: no answer in time`)),
        this.#timeoutMs,
      );
      work.then(resolve, (error) => resolve(this.#failed(verb, error))).finally(() => clearTimeout(timer));
    });
  }

  #failed(verb: string, error: unknown): Failed {
    return failed('unreachable', `cannot ${verb} the local lock ${this.#folder}: ${messageOf(error)}`);
  }
}
