// What the scenes of the demo share: real sidecars on the local lock, and a line for each thing that they say.
import { type ChildProcess, spawn } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { get } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { EnvironmentError } from '../errors.ts';
import { type JsonObject, listOf, parseObject, textOf } from '../json.ts';

export const NAMES = ['alpha', 'bravo', 'charlie'] as const;
export const LEASE_SECONDS = 4;
const FLAGS = [
  '--lock=local',
  `--lease-duration=${LEASE_SECONDS}s`,
  '--renew-deadline=3s',
  '--retry-period=500ms',
  '--release-delay=0s',
  '--listen=127.0.0.1:0',
  '--metrics-listen=127.0.0.1:0',
];
const TIME_LIMIT_MS = 28_000;

/** Puts the document of one event into words, or passes over it with null. */
export type Narrator = (name: string, document: JsonObject) => string | null;

export class Stage {
  /** What each living sidecar said last. */
  readonly said = new Map<string, string>();
  readonly #dir = mkdtempSync(join(tmpdir(), 'leasehold-demo-'));
  readonly #startedAt = performance.now();
  readonly #sidecars = new Map<ChildProcess, string>();
  readonly #news = new EventEmitter();
  readonly #timeLimit = AbortSignal.timeout(TIME_LIMIT_MS);

  start(name: string, flags: readonly string[], narrate: Narrator): void {
    const env = Object.fromEntries(
      Object.entries(process.env).filter(([key]) => !/^(LEASEHOLD|POD)_/.test(key)),
    );
    const args = [
      process.argv[1] ?? '',
      ...FLAGS,
      ...flags,
      `--identity=${name}`,
      `--local-dir=${this.#dir}`,
    ];
    const sidecar = spawn(process.execPath, args, { env, stdio: ['ignore', 'ignore', 'pipe'] });
    this.#sidecars.set(sidecar, name);
    this.said.set(name, '');
    let lastLine = '';
    createInterface(sidecar.stderr).on('line', (line) => {
      lastLine = line;
      const address = textOf(listOf(parseObject(line)?.listen)[0]);
      if (address === null) return;
      follow(address, (document) => {
        if (!sidecar.killed) this.#say(name, narrate(name, document));
      });
    });
    sidecar.on('close', () => {
      if (!sidecar.killed)
        this.#news.emit('error', new EnvironmentError(`${name} exited early: ${lastLine}`));
    });
  }

  signal(name: string, signal: NodeJS.Signals, meaning: string): void {
    this.announce(name, `gets ${signal}: ${meaning}`);
    this.said.delete(name);
    for (const [sidecar, each] of this.#sidecars) if (each === name) sidecar.kill(signal);
  }

  /** Opens a paragraph. */
  announce(name: string, what: string): void {
    console.log();
    this.#print(name, what);
  }

  /** Asks again after each line that is said, until there is a result. */
  async until<T>(result: () => T | null): Promise<T> {
    for (;;) {
      const value = result();
      if (value !== null) return value;
      await once(this.#news, 'news', { signal: this.#timeLimit }).catch((error: unknown) => {
        throw this.#timeLimit.aborted
          ? new EnvironmentError('the demo ran out of time: is this machine overloaded?')
          : error;
      });
    }
  }

  /** Ends a scene. */
  clear(): void {
    for (const sidecar of this.#sidecars.keys()) sidecar.kill('SIGKILL');
    this.said.clear();
  }

  cleanUp(): void {
    this.clear();
    rmSync(this.#dir, { recursive: true, force: true, maxRetries: 5 });
  }

  #say(name: string, what: string | null): void {
    if (what === null || this.said.get(name) === what) return;
    this.said.set(name, what);
    this.#print(name, what);
    this.#news.emit('news');
  }

  #print(name: string, what: string): void {
    const seconds = ((performance.now() - this.#startedAt) / 1000).toFixed(3);
    console.log(`${seconds.padStart(7)}s  ${name.padEnd(8)} ${what}`);
  }
}

function follow(address: string, hear: (document: JsonObject) => void): void {
  // The stream breaks when its sidecar is killed.
  const ignore = (): void => {};
  get(`http://${address}/v1/events`, (events) => {
    createInterface(events)
      .on('error', ignore)
      .on('line', (line) => hear(parseObject(line.replace(/^data: /, '')) ?? {}));
  }).on('error', ignore);
}
