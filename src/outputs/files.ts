// The files in `--state-dir`. Writes are asynchronous, so that a slow disk delays no renewal, and in one
// queue, so that none lands after the gate has been shut (rule 8).
import { chmod, mkdir, unlink } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import type { ElectionView } from '../election/view.ts';
import { codeOf, EnvironmentError, messageOf, quote } from '../errors.ts';
import type { Log } from '../log.ts';
import { Pacer } from '../pacer.ts';
import { replaceFile } from './replace-file.ts';
import { installScripts } from './scripts/install.ts';

export class StateFiles {
  readonly #dir: string;
  readonly #election: ElectionView;
  readonly #log: Log;
  readonly #pacer = new Pacer(() => this.#sync());
  /** The files that may say yes: an earlier process's too, until they are reset. */
  readonly #mayBeOpen = new Set(['leader', 'status.json']);
  #failing = false;

  constructor(dir: string, election: ElectionView, log: Log) {
    this.#dir = resolve(dir);
    this.#election = election;
    this.#log = log;
  }

  async makeFolder(): Promise<void> {
    await this.#atStart(async () => {
      const first = await mkdir(this.#dir, { recursive: true });
      if (first === undefined) return;
      // The folders that we made must let any user in, whatever the umask.
      for (let dir = this.#dir; dir.startsWith(first); dir = dirname(dir)) await chmod(dir, 0o755);
    });
  }

  /** Resets the files, and fails if the folder cannot take them. */
  async start(): Promise<void> {
    await this.#atStart(async () => {
      await this.#write();
      await installScripts(this.#dir, this.#election.timings);
    });
    this.#election.subscribe(() => void this.#pacer.now());
  }

  /** Brings the files up to date, and tells whether none of them says yes. */
  async settle(): Promise<boolean> {
    await this.#pacer.now();
    return this.#mayBeOpen.size === 0;
  }

  async stop(): Promise<void> {
    await this.settle();
  }

  async #atStart(work: () => Promise<unknown>): Promise<void> {
    try {
      await work();
    } catch (error) {
      throw new EnvironmentError(
        `cannot write to --state-dir ${quote(this.#dir)} (${codeOf(error) ?? messageOf(error)}): give a writable folder, such as an emptyDir volume`,
      );
    }
  }

  async #sync(): Promise<number | null> {
    try {
      await this.#write();
      if (this.#failing) this.#log.info('the state files are up to date again');
      this.#failing = false;
      return null;
    } catch (error) {
      if (!this.#failing) this.#log.error(`cannot update the files in the state dir: ${messageOf(error)}`);
      this.#failing = true;
      return this.#election.timings.retryPeriodMs;
    }
  }

  async #write(): Promise<void> {
    const status = this.#election.status();
    const document = `${JSON.stringify({ ...status, validForMs: undefined })}\n`;
    if (status.validUntil !== null) {
      this.#mayBeOpen.add('leader').add('status.json');
      await replaceFile(
        this.#dir,
        'leader',
        `${Math.floor(Date.parse(status.validUntil) / 1000)} ${status.token}\n`,
      );
      await replaceFile(this.#dir, 'status.json', document);
      return;
    }
    if (this.#mayBeOpen.has('leader')) await this.#remove('leader');
    try {
      await replaceFile(this.#dir, 'status.json', document);
      this.#mayBeOpen.delete('status.json');
    } catch (error) {
      // A full disk still lets a stale yes be removed.
      await this.#remove('status.json');
      throw error;
    }
  }

  async #remove(name: string): Promise<void> {
    try {
      await unlink(join(this.#dir, name));
    } catch (error) {
      if (codeOf(error) !== 'ENOENT') throw error;
    }
    this.#mayBeOpen.delete(name);
  }
}
