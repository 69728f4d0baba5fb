import type { Address } from '../http/listen.ts';

export interface Endpoint {
  readonly host: string;
  readonly port: number;
}

export interface ProxySettings {
  /** Where clients connect. */
  readonly listen: Address;
  readonly app: Endpoint & { readonly protocol: 'http' | 'tcp' };
  /** Where the other sidecars connect. `host` is what they are told, if `bind` is every address. */
  readonly peer: { readonly bind: Address; readonly host: string | null };
  readonly waitMs: number;
  /** From the pod's deletion to the app's SIGTERM. */
  readonly stopDelayMs: number;
}
