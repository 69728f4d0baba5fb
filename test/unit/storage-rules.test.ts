// Stories of storage that misbehaves: writes that are slow (rule 7), and versions that go back (rule 6).
import { describe, expect, test } from 'vitest';
import { EMPTY } from '../sim/storage.ts';
import { D, HandDriven, L, P, recordOf, stampOf } from './candidate.ts';

describe('slow writes', () => {
  /** Runs for a minute, in which a write lands after `tookMs` unless it times out. Returns each token seen. */
  function behindWebhook(a: HandDriven, tookMs: number) {
    const tokens = new Set<string | null>();
    for (const end = a.now.mono + 60_000; a.now.mono < end;) {
      if (a.request === null) a.tick(a.wakeAt - a.now.mono);
      else if (a.request.type === 'read') a.reply();
      else if (a.request.timeoutMs < tookMs) a.skip(a.request.timeoutMs).fail('timeout');
      else a.skip(tookMs).reply();
      if (tokens.size > 0 || a.status.isLeader) tokens.add(a.status.token);
    }
    return [...tokens];
  }

  test('in a run of time-outs, the tries get one, two and three thirds of the deadline in turn', () => {
    const a = new HandDriven().reply();
    const thirds = [1, 2, 3, 4].map(() => {
      const { timeoutMs } = a.request!;
      a.skip(timeoutMs).fail('timeout').reply();
      return Math.round((3 * timeoutMs) / D);
    });
    expect(thirds).toEqual([1, 2, 3, 1]);
  });

  test('writes that take nearly half the deadline give one unbroken spell', () => {
    const a = new HandDriven();
    expect(behindWebhook(a, D / 2 - 100)).toEqual([expect.any(String)]);
    expect(a.notices).toEqual([]);
  });

  test('slower ones break it, and the log says why, once', () => {
    const a = new HandDriven();
    expect(behindWebhook(a, D / 2 + 1000).length).toBeGreaterThan(2);
    expect(a.notices).toEqual(['slow-writes']);
  });
});

describe('versions that go back', () => {
  const RELEASED = { record: recordOf('') };
  const heldByB = { record: recordOf('b'), stamp: stampOf('b1') };

  /** The read in flight finds this state, under a version from before the story began. */
  function findsRestored(a: HandDriven, content: object) {
    expect(a.request).toMatchObject({ type: 'read' });
    const copy = a.storage.put('', 'leases', { ...EMPTY, ...content });
    return a.reply(Object.assign(copy, { version: 50n }));
  }
  const followerReading = () => new HandDriven({ leases: heldByB }).serve().tick(L);

  test('a leader whose last write is valid writes its record again, and keeps its token', () => {
    const a = new HandDriven().serve();
    const { token } = a.status;
    findsRestored(a.tick(P).reply({ kind: 'conflict' }), RELEASED).run(L);
    expect(a.status).toMatchObject({ isLeader: true, token });
    expect(a.notices).toContain('rolled-back');
  });

  test('a restored release has an unknown past', () => {
    const a = findsRestored(followerReading(), RELEASED).run(P + L - 1);
    expect([a.status.state, a.run(1).status.state]).toEqual(['waiting', 'leader']);
  });

  test('a restored record of our own is waited out, once our last write has run out', () => {
    const a = new HandDriven().serve();
    const { record, stamp } = a.stored()!;
    findsRestored(a.run(P).tick(D).reply({ kind: 'conflict' }), { record, stamp }).run(L - 1);
    expect([a.status.isLeader, a.run(1).status.isLeader]).toEqual([false, true]);
  });

  test('a watch that shows the lost state only prompts a read', () => {
    const a = followerReading();
    const lost = { ...a.stored()!, ...RELEASED, stamp: null };
    findsRestored(a, { ...heldByB, stamp: stampOf('b0') })
      .serve()
      .tell({ type: 'watched', lock: 'leases', snapshot: lost });
    expect(a.request).toMatchObject({ type: 'read' });
    expect(a.serve().status.holder).toBe('b');
  });
});
