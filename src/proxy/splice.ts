import type { Duplex } from 'node:stream';
import type { Route } from './route.ts';

/** Joins two connections until either ends, or the spell does. */
export function splice(client: Duplex, upstream: Duplex, route: Route, token: string | null): void {
  const cut = (): void => {
    client.destroy();
    upstream.destroy();
  };
  if (!route.lasts(token) || client.destroyed) return cut();
  const over = route.passages.add({ stage: 'stream', cut });
  client.on('data', (chunk: Buffer) => {
    // A sidecar that was frozen can find data waiting before any timer has told it that its spell is over.
    if (!route.lasts(token)) cut();
    else if (!upstream.write(chunk)) client.pause();
  });
  upstream.on('drain', () => client.resume());
  client.on('end', () => upstream.end());
  if (client.readableEnded) upstream.end();
  upstream.pipe(client);
  client.on('error', cut).resume();
  upstream.on('error', cut);
  for (const [closed, other] of [
    [client, upstream],
    [upstream, client],
  ] as const) {
    // What is still to be written to the other side goes out first.
    closed.on('close', () => (other.destroyed ? over() : other.end(() => other.destroy())));
  }
}
