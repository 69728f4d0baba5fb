import { fileURLToPath } from 'node:url';
import { FaultProxy, LOCK_UPDATES, type Exchange } from './proxy.ts';
import type { Sandbox } from './sandbox.ts';
import { elected, type Sidecar, type SidecarOptions, type Status } from './sidecar.ts';
import { Witness, type WatchOptions } from './witness.ts';

const PRELOAD = fileURLToPath(new URL('preload.cjs', import.meta.url));

export type Candidate = Sidecar & { readonly proxy: FaultProxy };

export interface CandidateOptions extends SidecarOptions, Pick<WatchOptions, 'ownClock'> {
  /** One that has been set up already. */
  proxy?: FaultProxy;
}

/** One election under faults: each sidecar has a proxy of its own, and one witness watches them all. */
export class Trial {
  readonly witness: Witness;

  constructor(readonly sandbox: Sandbox) {
    this.witness = new Witness(sandbox.scope);
  }

  async candidate(identity: string, options: CandidateOptions = {}): Promise<Candidate> {
    const { ownClock, proxy = await FaultProxy.open(this.sandbox) } = options;
    const sidecar = await this.sandbox.sidecar(identity, {
      stateDir: true,
      nodeArgs: ['--require', PRELOAD],
      ...options,
      flags: { kubeconfig: proxy.kubeconfig, ...options.flags },
    });
    this.witness.watch(sidecar, { ownClock, waived: options.flags?.['release-delay'] !== undefined });
    return Object.assign(sidecar, { proxy });
  }

  /** A leads, on a Lease that was released before. */
  async leader(options?: CandidateOptions) {
    await this.sandbox.seedReleased();
    const a = await this.candidate('a', options);
    const { token } = await a.untilLeader();
    return { a, token };
  }

  /** A leads, and B is next in line. */
  async pair(options?: CandidateOptions) {
    const { a } = await this.leader(options);
    const b = await this.candidate('b', options);
    for (;;) {
      const { leader, status } = await elected([a, b]);
      if (leader === a) {
        await this.sandbox.untilLinedUp();
        return { a, b, token: status.token };
      }
      // A loaded machine has cost A the lock.
      await b.post('/v1/step-down?cooldown=1s');
    }
  }

  /** Empties the holder and leaves the rest, as a careless edit would. */
  blank() {
    return this.sandbox.cluster.patch(this.sandbox.lockPath(), { spec: { holderIdentity: '' } });
  }

  delete() {
    return this.sandbox.cluster.delete(this.sandbox.lockPath());
  }
}

/** Steps the wall clock. Resolves with the first status given on the new clock. */
export async function stepClock(candidate: Candidate, byMs: number): Promise<Status> {
  return (await candidate.get('/v1/status', { headers: { 'x-test-step-clock': byMs } })).json;
}

/** SIGSTOP, with a request for the gate unanswered. `answer` is the first thing that it says after SIGCONT. */
export async function freeze(candidate: Candidate) {
  const printed = candidate.stdout.length;
  const answer = candidate.get<Status>('/v1/leader', { headers: { 'x-test-freeze': 1 } });
  // A test that fails early kills the process, and should report its own error.
  answer.catch(() => {});
  await candidate.until(() => candidate.stdout.length > printed, 'freezing', { everyMs: 5 });
  return { answer };
}

/** The next renewal that the API server commits, with its reply kept back. */
export async function committedRenewal({ proxy }: Candidate): Promise<Exchange> {
  for (;;) {
    const renewal = await proxy.holdReply(LOCK_UPDATES).hit();
    if (renewal.status === 200) return renewal;
    renewal.deliver();
  }
}
