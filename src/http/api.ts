// The app's API, on `--listen`.
import type { RequestListener, ServerResponse } from 'node:http';
import { formatDuration } from '../duration.ts';
import type { Command, Elector } from '../election/elector.ts';
import { quote } from '../errors.ts';
import { createApp } from './app.ts';
import { createGate, type Question } from './gate.ts';
import { openApiDescription } from './openapi.ts';
import { type Query, readQuery } from './query.ts';
import { sendError, sendJson } from './respond.ts';
import { type Route, ROUTES } from './schemas.ts';
import type { Streams } from './streams.ts';

/** Exactly these: Istio's inbound traffic comes from 127.0.0.6. The last is the first, on a dual-stack socket. */
const LOCAL_ADDRESSES = new Set(['127.0.0.1', '::1', '::ffff:127.0.0.1']);

/** An app asks in one or two ways, so a few are enough. */
const MAX_KNOWN_URLS = 16;

type Handler = (response: ServerResponse, durationsMs: Query['durationsMs']) => void;

export async function createApi(
  elector: Elector,
  streams: Streams,
  onSocket: boolean,
): Promise<RequestListener> {
  const { subject, timings } = elector;
  const app = createApp();
  const gate = createGate(elector, streams);
  /** URLs of the gate that have passed every check below. They skip the router from then on. */
  const known = new Map<string | undefined, Question>();

  const serve = (route: Route, handler: Handler): void => {
    app.route({
      method: route.method,
      url: route.url,
      handler(request, reply) {
        const response = reply.hijack().raw;
        if (route.localOnly && !onSocket && !LOCAL_ADDRESSES.has(request.socket.remoteAddress ?? '')) {
          return sendError(
            response,
            403,
            `${route.url} is for this pod alone: call it from 127.0.0.1 or ::1`,
          );
        }
        const query = readQuery(route, request.query);
        if ('problem' in query) return sendError(response, 400, query.problem);
        if (query.identity !== undefined && query.identity !== subject.identity) {
          return sendError(
            response,
            409,
            `this sidecar is ${quote(subject.identity)}, not ${quote(query.identity)}`,
          );
        }
        handler(response, query.durationsMs);
      },
    });
  };
  const accept = (response: ServerResponse, command: Command): void => {
    elector.command(command);
    sendJson(response, 202, elector.status());
  };

  serve(ROUTES.leader, (response, { for: forMs = 0, wait: waitMs = 0 }) => {
    if (forMs >= timings.renewDeadlineMs) {
      const most = formatDuration(timings.renewDeadlineMs);
      return sendError(
        response,
        400,
        `for must be below the renew deadline of ${most}: for longer work use /v1/hold`,
      );
    }
    if (known.size >= MAX_KNOWN_URLS) known.clear();
    known.set(response.req.url, { forMs, waitMs });
    gate(response, { forMs, waitMs });
  });
  serve(ROUTES.status, (response) => sendJson(response, 200, elector.status()));
  serve(ROUTES.events, (response) => streams.events(response));
  serve(ROUTES.hold, (response) => streams.hold(response));
  serve(ROUTES.stepDown, (response, { cooldown = timings.leaseDurationMs, delay = null }) =>
    accept(response, { type: 'step-down', cooldownMs: cooldown, delayMs: delay }),
  );
  serve(ROUTES.pause, (response) => accept(response, { type: 'pause' }));
  serve(ROUTES.resume, (response) => accept(response, { type: 'resume' }));
  serve(ROUTES.holder, (response) => sendJson(response, 200, { name: elector.status().holder ?? '' }));
  app.get('/openapi.json', (_request, reply) => sendJson(reply.hijack().raw, 200, openApiDescription()));

  await app.ready();
  return (request, response) => {
    const question = request.method === 'GET' ? known.get(request.url) : undefined;
    if (question === undefined) app.routing(request, response);
    else gate(response, question);
  };
}
