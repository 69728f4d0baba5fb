// Probes and metrics, on `--metrics-listen`.
import type { RequestListener } from 'node:http';
import type { Elector } from '../election/elector.ts';
import type { Metrics } from '../outputs/metrics.ts';
import type { Readiness } from '../sidecar/readiness.ts';
import { createApp } from './app.ts';
import { sendJson, sendText } from './respond.ts';

export const LIVENESS_URL = '/healthz';

export async function createProbes(
  elector: Elector,
  readiness: Readiness,
  metrics: Metrics,
): Promise<RequestListener> {
  const app = createApp();
  const probe = (url: string, passes: () => boolean, problem: () => string): void => {
    app.get(url, (_request, reply) => {
      const ok = passes();
      sendJson(reply.hijack().raw, ok ? 200 : 503, { message: ok ? 'ok' : problem() });
    });
  };
  probe(
    LIVENESS_URL,
    () => elector.isTurning(),
    () => 'the election loop has stopped turning',
  );
  probe(
    '/readyz',
    () => readiness.ready,
    () => `the lock is not yet known to be readable and writable (${elector.status().reason})`,
  );
  app.get('/metrics', async (_request, reply) => {
    const text = await metrics.render();
    sendText(reply.hijack().raw, 200, metrics.contentType, text);
  });
  await app.ready();
  return (request, response) => app.routing(request, response);
}
