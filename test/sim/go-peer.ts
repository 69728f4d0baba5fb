// A peer that behaves like client-go: it polls, knows a record by its holder's name and whole seconds, leaves
// stamps in place, and takes an empty holder at once. It is spared two faults of the original that no sidecar
// could make up for: it stops leading at its deadline, and it swaps the second half of a multi lock by comparison.
import type { LeaderRecord, Snapshot, WriteOutcome } from '../../src/locks/lock.ts';
import type { Host, Process } from './host.ts';
import { recordText } from './storage.ts';

const NOBODY: LeaderRecord = { holder: '', durationSeconds: 0, acquiredAt: 0, renewedAt: 0, transitions: 0 };

export class GoPeer implements Process {
  alive = true;
  readonly #host: Host;
  readonly id: string;
  readonly #onExit: () => void;
  #seen = '';
  #seenAt = 0;
  #leadsUntil = -Infinity;
  #stopping = false;

  constructor(host: Host, onExit: () => void) {
    this.#host = host;
    this.#onExit = onExit;
    this.id = `${host.member.name}${++host.starts}-go`;
    this.#read([]);
  }

  leads() {
    return this.#host.world.timeline.now < this.#leadsUntil;
  }

  sample() {}

  terminate() {
    this.#stopping = true;
    this.#leadsUntil = -Infinity;
    this.#host.world.referee.waive(this, 'gate');
  }

  #rest() {
    const host = this.#host;
    if (this.#stopping) {
      this.alive = false;
      return this.#onExit();
    }
    const jitter = this.leads() ? 1 : host.random.between(1, 2.2);
    host.timer(this, host.member.retryPeriodMs * jitter, () => this.#read([]));
  }

  #read(views: Snapshot[]) {
    const { member, world } = this.#host;
    const lock = member.locks[views.length];
    if (lock === undefined) return this.#decide(views);
    this.#host.request(
      this,
      false,
      member.renewDeadlineMs / 2,
      () => world.storage.read(lock),
      (outcome) => (outcome.kind === 'failed' ? this.#rest() : this.#read([...views, outcome])),
    );
  }

  #decide(views: Snapshot[]) {
    const { member } = this.#host;
    const now = this.#host.now();
    const records = views.flatMap((view) => (view.kind === 'stored' ? [view.record ?? NOBODY] : []));
    const [first = NOBODY] = records;
    const holder = records.every((each) => each.holder === first.holder) ? first.holder : 'unknown';
    const seen = records.map((record) => recordText(record, 1000)).join();
    if (seen !== this.#seen) [this.#seen, this.#seenAt] = [seen, now.mono];

    const mine = holder === this.id;
    const waitMs = member.kind === 'go' ? first.durationSeconds * 1000 : member.leaseDurationMs;
    const free = holder === '' || now.mono >= this.#seenAt + waitMs;
    if (!mine && (!free || this.#stopping)) return this.#rest();
    const record = {
      holder: this.#stopping ? '' : this.id,
      durationSeconds: this.#stopping ? 1 : member.leaseDurationMs / 1000,
      acquiredAt: mine ? first.acquiredAt : now.wall,
      renewedAt: now.wall,
      transitions: first.transitions + (mine || records.length === 0 ? 0 : 1),
    };
    this.#write(views, 0, record, this.#host.world.timeline.now + member.renewDeadlineMs);
  }

  #write(views: Snapshot[], index: number, record: LeaderRecord, deadline: number) {
    const { member, world } = this.#host;
    const { storage, referee, timeline } = world;
    const [lock, view] = [member.locks[index], views[index]];
    if (lock !== undefined) {
      const serve = (): WriteOutcome =>
        view.kind === 'stored'
          ? storage.swap(this.id, lock, view, { record })
          : storage.create(this.id, lock, { record });
      return this.#host.request(this, true, member.renewDeadlineMs / 2, serve, (outcome) =>
        outcome.kind === 'stored' ? this.#write(views, index + 1, record, deadline) : this.#rest(),
      );
    }
    if (!this.#stopping && deadline > timeline.now) {
      if (this.leads()) referee.lastSteadyAt = timeline.now;
      else timeline.say(this.id, 'LEADER');
      this.#leadsUntil = deadline;
      referee.promise(this, 'gate', member.locks, deadline - timeline.now);
      referee.lastLedAt = timeline.now;
    }
    this.#rest();
  }
}
