// What each file in `--state-dir` should hold now.
import type { Status } from '../election/status.ts';
import type { ElectionView } from '../election/view.ts';

export interface StateFile {
  readonly name: string;
  /** Null: the file should not exist. */
  readonly content: string | null;
  /** Whether an app could ever take this file for a yes, and whether it could with this content. */
  readonly isGate: boolean;
  readonly saysYes: boolean;
}

function gateLine({ validUntil, token, shard }: Pick<Status, 'validUntil' | 'token' | 'shard'>): string {
  const fields = [
    Math.floor(Date.parse(validUntil ?? '') / 1000),
    token,
    ...(shard === undefined ? [] : [shard]),
  ];
  return `${fields.join(' ')}\n`;
}

function oneLine(text: string | null): string {
  return `${(text ?? '').replace(/\p{Cc}/gu, '\ufffd')}\n`;
}

/** In writing order: a hook that sees `leader` change must find `holder` up to date. */
export function stateFilesOf(election: ElectionView): StateFile[] {
  const status = election.status();
  const { isLeader: saysYes } = status;
  const held = election.shards()?.held;
  return [
    {
      name: 'holder',
      content: oneLine(status.holder) + oneLine(status.holderAddress),
      isGate: false,
      saysYes: false,
    },
    { name: 'leader', content: saysYes ? gateLine(status) : null, isGate: true, saysYes },
    ...(held
      ? [{ name: 'shards', content: held.map(gateLine).join(''), isGate: true, saysYes: held.length > 0 }]
      : []),
    {
      name: 'status.json',
      content: `${JSON.stringify({ ...status, validForMs: undefined })}\n`,
      isGate: true,
      saysYes,
    },
  ];
}
