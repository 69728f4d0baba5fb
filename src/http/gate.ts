// `GET /v1/leader`, which an app may call before every write. It serialises the status once for each
// renewal. The deadline is still checked for every answer (rule 1).
import type { ServerResponse } from 'node:http';
import { wallDeadline, type WallMs } from '../clock.ts';
import type { Elector } from '../election/elector.ts';
import type { Standing } from '../election/standing.ts';
import { statusAt, validForMs } from '../election/status.ts';
import { JSON_TYPE, sendText } from './respond.ts';
import { gateIsOpen, type Streams } from './streams.ts';

export interface Question {
  readonly forMs: number;
  readonly waitMs: number;
}

type Gate = (response: ServerResponse, question: Question) => void;

interface Rendered {
  readonly standing: Standing;
  readonly validUntil: WallMs | null;
  /** The document up to the value of `validForMs`, its last field. */
  readonly start: string;
  readonly startBytes: number;
}

export function createGate(elector: Elector, streams: Streams): Gate {
  let rendered: Rendered | null = null;
  return (response, { forMs, waitMs }) => {
    const now = elector.clock();
    const standing = elector.standing(now);
    const leftMs = validForMs(standing, now);
    const open = gateIsOpen(leftMs, forMs);
    if (!open && waitMs > 0) return streams.poll(response, forMs, waitMs);

    const validUntil = leftMs > 0 && standing.deadline !== null ? wallDeadline(standing.deadline, now) : null;
    if (rendered?.standing !== standing || rendered.validUntil !== validUntil) {
      const rest = JSON.stringify({ ...statusAt(elector.subject, standing, now), validForMs: undefined });
      const start = `${rest.slice(0, -1)},"validForMs":`;
      rendered = { standing, validUntil, start, startBytes: Buffer.byteLength(start) };
    }
    const end = leftMs > 0 ? `${leftMs}}` : 'null}';
    sendText(response, open ? 200 : 503, JSON_TYPE, rendered.start + end, rendered.startBytes + end.length);
  };
}
