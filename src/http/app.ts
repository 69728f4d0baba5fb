import Fastify, { type FastifyError, type FastifyInstance } from 'fastify';
import { quote } from '../errors.ts';
import { limits } from '../limits.ts';
import { sendError } from './respond.ts';

/** The bundle leaves out fastify's schema compilers, for their memory and start-up time: see query.ts. */
function noCompiler(): never {
  throw new Error('a route was given a fastify schema');
}

/** A fastify app whose errors are JSON with a `message`, and which takes any body up to the limit. */
export function createApp(): FastifyInstance {
  const app = Fastify({
    bodyLimit: limits.requestBodyBytes,
    schemaController: { compilersFactory: { buildValidator: noCompiler, buildSerializer: noCompiler } },
    frameworkErrors: (error, _request, reply) =>
      sendError(reply.header('cache-control', 'no-store'), 400, error.message),
  });
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, _body, done) => done(null));
  app.addHook('onRequest', (request, reply, done) => {
    reply.header('cache-control', 'no-store');
    // fastify would refuse a malformed type, and no route reads the body.
    if (request.method === 'POST') delete request.raw.headers['content-type'];
    // A stream has no end of its own, and HEAD asks only how it would begin.
    if (request.method === 'HEAD') setImmediate(() => reply.raw.headersSent && reply.raw.end());
    done();
  });
  app.setErrorHandler((error: FastifyError, _request, reply) => {
    const tooLarge = `the body is over the limit of ${limits.requestBodyBytes} bytes: send none`;
    sendError(
      reply.header('connection', 'close'),
      error.statusCode ?? 500,
      error.statusCode === 413 ? tooLarge : error.message,
    );
  });
  app.setNotFoundHandler((request, reply) => {
    const [url = ''] = request.url.split('?');
    const method = ['GET', 'POST'].find((each) => app.hasRoute({ method: each, url }));
    if (method === undefined) return sendError(reply, 404, `there is no route ${quote(url)} on this port`);
    const allowed = method === 'GET' ? 'GET, HEAD' : method;
    sendError(reply.header('allow', allowed), 405, `${url} does not take ${request.method}: use ${method}`);
  });
  return app;
}
