// One try at passing an HTTP request on, and its answer back. undici speaks the protocol and keeps the connections.
import type { IncomingHttpHeaders } from 'node:http';
import { type Duplex, Readable } from 'node:stream';
import type { Dispatcher } from 'undici';
import { codeOf, messageOf } from '../errors.ts';
import { type Exchange, sendProblem } from './exchange.ts';
import { FAILED_HEADER, REFUSED_HEADER, responseHeaders, TOKEN_HEADER } from './headers.ts';
import { type Attempt, type Passage, REFUSALS, Refused, refusalOf, type Route } from './route.ts';
import { splice } from './splice.ts';

class Forwarding implements Dispatcher.DispatchHandler {
  readonly #route: Route;
  readonly #exchange: Exchange;
  readonly #token: string | null;
  readonly #done: (attempt: Attempt) => void;
  /** Null until the request is on its way, and so until an app may have seen it. */
  #passage: Passage | null = null;
  #over = (): void => {};
  #finished = false;
  #onceAnswered: Attempt = 'served';
  /** Tells the body whether to go on past its first bytes. */
  #decide = (_accepted: boolean): void => {};

  constructor(route: Route, exchange: Exchange, token: string | null, done: (attempt: Attempt) => void) {
    this.#route = route;
    this.#exchange = exchange;
    this.#token = token;
    this.#done = done;
  }

  body(): Buffer | Readable | null {
    const { start, isWhole } = this.#exchange;
    if (start === null || isWhole) return start;
    const accepted = new Promise<boolean>((resolve) => (this.#decide = resolve));
    return Readable.from(this.#chunks(start, accepted), { objectMode: false });
  }

  async *#chunks(start: Buffer, accepted: Promise<boolean>): AsyncGenerator<unknown> {
    yield start;
    // To end here would pass a part of the body off as all of it.
    if (!(await accepted)) throw new Refused('no-leader');
    yield* this.#exchange.request.iterator({ destroyOnReturn: false });
    if (this.#passage?.stage === 'sending') this.#passage.stage = 'sent';
  }

  /** Called with the connection ready, just before the first byte is written. */
  onRequestStart(controller: Dispatcher.DispatchController): void {
    const { response, isWhole, fromClient } = this.#exchange;
    if (this.#route.admit()?.token !== this.#token || response.destroyed)
      return controller.abort(new Refused('no-leader'));
    const cut = (): void => controller.abort(new Error("the leader's spell has ended"));
    this.#passage = { stage: isWhole ? 'sent' : 'sending', cut };
    const remove = this.#route.passages.add(this.#passage);
    response.on('close', cut);
    this.#over = () => {
      response.off('close', cut);
      remove();
    };
    if (this.#route.to === 'peer' || isWhole) return;
    this.#decide(true);
    // The other sidecar waits for this before it sends the rest.
    if (!fromClient) response.writeProcessing();
  }

  onResponseStart(
    controller: Dispatcher.DispatchController,
    status: number,
    headers: IncomingHttpHeaders,
  ): void {
    const { request, response, isWhole } = this.#exchange;
    const refusal =
      this.#route.to === 'peer' ? REFUSALS.find((each) => each === headers[REFUSED_HEADER]) : undefined;
    if (refusal !== undefined) return this.#finish(refusal);
    if (this.#route.to === 'peer' && FAILED_HEADER in headers) this.#onceAnswered = 'failed';
    this.#decide(true);
    if (status < 200 || this.#passage === null) return;
    const isStream = /^text\/event-stream\b/i.test(String(headers['content-type']));
    if (isStream && !this.#route.lasts(this.#token)) return this.#passage.cut();
    this.#passage.stage = isStream ? 'stream' : 'answering';
    // The app may not read the rest of the body, and then the connection is of no further use.
    if (!isWhole && !request.complete) response.shouldKeepAlive = false;
    response.writeHead(status, responseHeaders(headers));
    // It has no body, but may state the length of the cached one, which undici takes for a broken answer.
    if (status === 304) return this.onResponseEnd(controller, {});
    // The body may be long in coming. flushHeaders() would garble bytes that are not ASCII.
    if (headers['content-length'] === undefined) response.write('', 'latin1');
  }

  onResponseData(controller: Dispatcher.DispatchController, chunk: Buffer): void {
    const { response } = this.#exchange;
    if (this.#finished || response.write(chunk) || controller.paused) return;
    controller.pause();
    response.once('drain', () => controller.resume());
  }

  onResponseEnd(_controller: Dispatcher.DispatchController, trailers: IncomingHttpHeaders): void {
    if (this.#finished) return;
    const { response } = this.#exchange;
    response.addTrailers(responseHeaders(trailers));
    response.end();
    this.#finish(this.#onceAnswered);
  }

  onRequestUpgrade(
    _controller: Dispatcher.DispatchController,
    status: number,
    headers: IncomingHttpHeaders,
    socket: Duplex,
  ): void {
    const { response, upgrade } = this.#exchange;
    response.writeHead(status, {
      ...responseHeaders(headers),
      connection: 'upgrade',
      upgrade: headers.upgrade,
    });
    response.flushHeaders();
    if (upgrade !== null) splice(upgrade, socket, this.#route, this.#token);
    this.#finish('served');
  }

  onResponseError(_controller: unknown, error: Error): void {
    if (this.#finished) return;
    if (codeOf(error) === 'UND_ERR_INVALID_ARG' || codeOf(error) === 'UND_ERR_NOT_SUPPORTED') {
      this.#fail(400, `this request cannot be passed on: ${error.message}`);
    } else if (this.#passage === null) {
      this.#finish(refusalOf(error));
    } else if (codeOf(error) === 'UND_ERR_HEADERS_TIMEOUT') {
      this.#fail(502, "the leader's app has the request, and has not answered in time");
    } else {
      this.#fail(502, `the leader's app may have seen the request, and gave no answer (${messageOf(error)})`);
    }
  }

  #fail(status: number, message: string): void {
    const { response, fromClient } = this.#exchange;
    sendProblem(response, status, message, fromClient ? {} : { [FAILED_HEADER]: 'true' });
    this.#finish('failed');
  }

  #finish(attempt: Attempt): void {
    this.#finished = true;
    this.#decide(false);
    this.#over();
    this.#done(attempt);
  }
}

/** Answers the client, unless the result is a refusal. */
export function forward(route: Route, exchange: Exchange): Promise<Attempt> {
  return new Promise((resolve) => {
    const admitted = route.admit();
    if (admitted === null) return resolve('no-leader');
    const { token } = admitted;
    const { request, headers, upgrade } = exchange;
    const forwarding = new Forwarding(route, exchange, token, resolve);
    const options = {
      method: request.method ?? 'GET',
      path: request.url ?? '/',
      headers: token === null ? [...headers] : [...headers, TOKEN_HEADER, token],
      body: forwarding.body(),
      upgrade: upgrade && request.headers.upgrade,
      idempotent: false,
    };
    route.dispatcher().dispatch(options, forwarding);
  });
}
