// What each file in `--state-dir` should hold now.
import type { ElectionView } from '../election/view.ts';

export interface StateFile {
  readonly name: string;
  /** Null: the file should not exist. */
  readonly content: string | null;
  /** Whether an app could ever take this file for a yes, and whether it could with this content. */
  readonly isGate: boolean;
  readonly saysYes: boolean;
}

function gateLine(validUntil: string, token: string | null): string {
  return `${Math.floor(Date.parse(validUntil) / 1000)} ${token}\n`;
}

function oneLine(text: string | null): string {
  return `${(text ?? '').replace(/\p{Cc}/gu, '\ufffd')}\n`;
}

/** In writing order: a hook that sees `leader` change must find `holder` up to date. */
export function stateFilesOf(election: ElectionView): StateFile[] {
  const status = election.status();
  const { validUntil, token, isLeader: saysYes } = status;
  return [
    {
      name: 'holder',
      content: oneLine(status.holder) + oneLine(status.holderAddress),
      isGate: false,
      saysYes: false,
    },
    { name: 'leader', content: validUntil && gateLine(validUntil, token), isGate: true, saysYes },
    {
      name: 'status.json',
      content: `${JSON.stringify({ ...status, validForMs: undefined })}\n`,
      isGate: true,
      saysYes,
    },
  ];
}
