// `--proxy-to tcp://`: each connection is one request, and is passed on as it is.
import type { Socket } from 'node:net';
import { answerGreeting } from './greeting.ts';
import { type Attempt, type Outcome, refusalOf, type Route } from './route.ts';
import type { Router } from './router.ts';
import { splice } from './splice.ts';

/** Nothing is read from the client until the app has accepted, so a refusal leaves it untouched. */
async function join(client: Socket, route: Route, onAccepted?: () => void): Promise<Attempt> {
  try {
    const upstream = await route.dial();
    const admitted = route.admit();
    if (admitted === null) {
      upstream.destroy();
      return 'no-leader';
    }
    onAccepted?.();
    splice(client, upstream, route, admitted.token);
    return 'served';
  } catch (error) {
    return refusalOf(error);
  }
}

export async function serveTcpClient(client: Socket, router: Router): Promise<Outcome> {
  const outcome = await router.deliver(
    (route) => join(client, route),
    () => client.destroyed,
  );
  if (outcome !== 'served') client.destroy();
  return outcome;
}

export async function serveTcpPeer(peer: Socket, app: Route): Promise<void> {
  const attempt = await join(peer, app, () => answerGreeting(peer, 'yes'));
  if (attempt === 'no-leader' || attempt === 'app-down') answerGreeting(peer, attempt);
}
