/** Every way in which a request can fail. */
export type FailureKind =
  | 'timeout'
  | 'unreachable'
  | 'unauthorized'
  | 'forbidden'
  | 'throttled'
  | 'server'
  /** Refused for what it is, or answered with something unusable. */
  | 'rejected';

export interface Failure {
  readonly kind: FailureKind;
  readonly message: string;
  readonly retryAfterMs?: number;
}

export interface Failed {
  readonly kind: 'failed';
  readonly failure: Failure;
}

export function failed(kind: FailureKind, message: string): Failed {
  return { kind: 'failed', failure: { kind, message } };
}

export function failureKindOf(status: number): FailureKind {
  if (status === 401) return 'unauthorized';
  if (status === 403) return 'forbidden';
  if (status === 429) return 'throttled';
  // 410 ends a watch whose history is gone, and the next one works.
  return status >= 500 || status === 410 ? 'server' : 'rejected';
}
