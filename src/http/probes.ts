// Probes and metrics, on `--metrics-listen`.
import type { FastifyInstance } from 'fastify';
import type { Metrics } from '../outputs/metrics.ts';
import { createApp } from './app.ts';

export const LIVENESS_URL = '/healthz';

/** Null for a pass, else what is wrong. */
type Probe = () => string | null;

export function createProbes(
  probes: Record<'liveness' | 'readiness', Probe>,
  metrics: Metrics,
): FastifyInstance {
  const app = createApp();
  const serve = (url: string, probe: Probe): void => {
    app.get(url, (_request, reply) => {
      const problem = probe();
      reply.code(problem === null ? 200 : 503).send({ message: problem ?? 'ok' });
    });
  };
  serve(LIVENESS_URL, probes.liveness);
  serve('/readyz', probes.readiness);
  app.get('/metrics', async (_request, reply) =>
    reply.type(metrics.contentType).send(await metrics.render()),
  );
  return app;
}
