// Which headers are passed on, and which are added: RFC 9110, section 7.6, and RFC 7239.
import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';
import { isIPv6 } from 'node:net';

export const TOKEN_HEADER = 'Leasehold-Token';
/** On the holder's answer to another sidecar: no app has seen the request, and why. */
export const REFUSED_HEADER = 'leasehold-refused';
/** On the holder's answer to another sidecar: this is no answer of the app's. */
export const FAILED_HEADER = 'leasehold-failed';

const HOP_BY_HOP = new Set([
  'connection',
  'keep-alive',
  'proxy-authenticate',
  'proxy-authorization',
  'proxy-connection',
  'te',
  // Whether trailers can follow depends on how each hop frames the body.
  'trailer',
  'transfer-encoding',
  'upgrade',
  // Our server has answered this one already.
  'expect',
]);
/** With an underscore too, since CGI and its heirs make no difference between the two. */
const OURS = /^leasehold[-_]/;
const LENGTH = 'content-length';
const EXTENDED = new Set(['via', 'forwarded', 'x-forwarded-for']);

function endToEnd(connection: string | string[] | undefined): (name: string) => boolean {
  const named =
    connection === undefined
      ? []
      : String(connection)
          .toLowerCase()
          .split(/\s*,\s*/);
  // A body's length is no option of the connection, whatever the client says.
  return (name) => !HOP_BY_HOP.has(name) && !OURS.test(name) && (name === LENGTH || !named.includes(name));
}

function quoted(text: string): string {
  return `"${text.replace(/["\\]/g, '\\$&')}"`;
}

function forwardingHeaders({ headers, httpVersion, socket }: IncomingMessage): string[] {
  const client = socket.remoteAddress?.replace(/^::ffff:(?=\d+\.)/, '') ?? 'unknown';
  const { host } = headers;
  const element = `for=${isIPv6(client) ? `"[${client}]"` : client}${host ? `;host=${quoted(host)}` : ''};proto=http`;
  const extended = (name: string, value: string): string =>
    name in headers ? `${String(headers[name])}, ${value}` : value;
  const added = [
    'via',
    extended('via', `${httpVersion} leasehold`),
    'forwarded',
    extended('forwarded', element),
    'x-forwarded-for',
    extended('x-forwarded-for', client),
  ];
  if (headers['x-forwarded-proto'] === undefined) added.push('x-forwarded-proto', 'http');
  if (headers['x-forwarded-host'] === undefined && host) added.push('x-forwarded-host', host);
  return added;
}

/** Names and values in turn. The two sidecars count as one hop, so only the client's own adds to them. */
export function requestHeaders(request: IncomingMessage, fromClient: boolean): string[] {
  const passes = endToEnd(request.headers.connection);
  const { rawHeaders } = request;
  const headers: string[] = [];
  for (let index = 0; index < rawHeaders.length; index += 2) {
    const [name = '', value = ''] = [rawHeaders[index], rawHeaders[index + 1]];
    const lower = name.toLowerCase();
    if (passes(lower) && !(fromClient && EXTENDED.has(lower))) headers.push(name, value);
  }
  return fromClient ? headers.concat(forwardingHeaders(request)) : headers;
}

export function responseHeaders(received: IncomingHttpHeaders): IncomingHttpHeaders {
  const passes = endToEnd(received.connection);
  const headers: IncomingHttpHeaders = {};
  for (const name in received) if (passes(name) && name !== LENGTH) headers[name] = received[name];
  // Last, since Node garbles a file name that is not ASCII in a Content-Disposition that follows it.
  if (LENGTH in received) headers[LENGTH] = received[LENGTH];
  return headers;
}
