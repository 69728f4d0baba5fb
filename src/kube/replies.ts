// Tells the API server's own answer, about the thing asked for, from whatever else may come back. A gateway, a
// firewall or an admission webhook can answer with any status, and none of those may decide an election.
import type { IncomingHttpHeaders } from 'node:http';
import { quote } from '../errors.ts';
import { type Failure, type FailureKind, failureKindOf } from '../failure.ts';
import { type JsonObject, objectOf, parseObject, textOf } from '../json.ts';

export type Reply =
  | { readonly kind: 'ok'; readonly status: number; readonly body: JsonObject }
  | {
      readonly kind: 'failed';
      /** Null unless this is the API server's own answer about the thing asked for. */
      readonly status: number | null;
      readonly failure: Failure;
      /** A 404 that names nothing: a gateway's, or the API server's for an API that it lacks. Only discovery tells. */
      readonly unknownPath?: true;
    };

/** What a request is about. A part that it does not name is undefined. */
export interface Target {
  readonly groupVersion: string | undefined;
  readonly namespace: string | undefined;
  readonly resource: string | undefined;
  readonly name: string | undefined;
  readonly subresource: string | undefined;
}

const API_PATH =
  /^\/(?:api\/(?<core>[^/]+)|apis\/(?<grouped>[^/]+\/[^/]+))(?:(?:\/namespaces\/(?<namespace>[^/]+))?\/(?<resource>[^/]+)(?:\/(?<name>[^/]+))?(?:\/(?<subresource>.+))?)?$/;
/** How the API server words a refusal at admission, whose status code is the webhook's or the policy's to choose. */
const ADMISSION_REFUSAL =
  /^admission webhook ".*?" denied the request|ValidatingAdmissionPolicy '.*?' .*denied request|is forbidden: (exceeded quota|unable to create new content)/;
const WATCH_CHANGES: readonly unknown[] = ['ADDED', 'MODIFIED', 'DELETED'];
const IN_BETWEEN = 'check the address, and any gateway, proxy or firewall on the way';

export function targetOf(path: string, body?: object): Target {
  const [route = '', query] = path.split('?');
  const { core, grouped, namespace, resource, name, subresource } = API_PATH.exec(route)?.groups ?? {};
  const selected = /^metadata\.name=([^,]+)$/.exec(
    new URLSearchParams(query).get('fieldSelector') ?? '',
  )?.[1];
  const created = textOf(objectOf(objectOf(body).metadata).name) ?? undefined;
  return {
    groupVersion: core ?? grouped,
    namespace,
    resource,
    name: name === undefined ? (selected ?? created) : decodeURIComponent(name),
    subresource,
  };
}

function isKindOf({ groupVersion, resource = '' }: Target, { apiVersion, kind }: JsonObject): boolean {
  if (typeof kind !== 'string') return false;
  if (apiVersion === 'meta.k8s.io/v1') return kind.startsWith('PartialObjectMetadata');
  // A resource is named by the plural of its kind.
  return apiVersion === groupVersion && resource.startsWith(kind.toLowerCase().replace(/y?(list)?$/, ''));
}

function isObjectOf(target: Target, object: JsonObject): boolean {
  const { name, namespace } = objectOf(object.metadata);
  return (
    isKindOf(target, object) &&
    (target.name === undefined || target.name === name) &&
    (target.namespace === undefined || target.namespace === namespace)
  );
}

function isAnswer(target: Target, body: JsonObject, isList: boolean): boolean {
  // The caller knows best what to expect of these.
  if (target.groupVersion === undefined || target.subresource !== undefined) return true;
  if (target.resource === undefined)
    return body.kind === 'APIResourceList' && body.groupVersion === target.groupVersion;
  return isList ? isKindOf(target, body) && 'items' in body : isObjectOf(target, body);
}

/** Whether a Status that would decide something is about the target, and gives the reason that goes with its code. */
function concerns(target: Target, { code, reason, details, message }: JsonObject): boolean {
  const { kind, name } = objectOf(details);
  const named = target.resource !== undefined && kind === target.resource && name === target.name;
  if (code === 404) return named && reason === 'NotFound';
  if (code === 409) return named && (reason === 'Conflict' || reason === 'AlreadyExists');
  if (code === 403) return reason === 'Forbidden' && String(message).includes(target.resource ?? '');
  return true;
}

function undecided(failure: Failure, status: number): Reply {
  return { kind: 'failed', status: null, failure, ...(status === 404 ? { unknownPath: true } : {}) };
}

function foreign(status: number, headers: IncomingHttpHeaders, text: string): Failure {
  const said = headers.location === undefined ? text.trim() : `redirect to ${headers.location.split('?')[0]}`;
  const reply = `HTTP ${status} ${quote(said)}`;
  // The API server itself sheds load in plain text.
  if (status === 429) return { kind: 'throttled', message: reply };
  const kind: FailureKind = status === 401 || status >= 500 ? failureKindOf(status) : 'rejected';
  return { kind, message: `${reply} is not the API server's answer to this request: ${IN_BETWEEN}` };
}

export function replyOf(
  target: Target,
  isList: boolean,
  { statusCode: status = 0, headers }: { statusCode?: number | undefined; headers: IncomingHttpHeaders },
  text: string,
): Reply {
  const body = parseObject(text);
  const succeeded = status >= 200 && status < 300;
  if (succeeded && body !== null && isAnswer(target, body, isList)) return { kind: 'ok', status, body };

  const retryAfterMs = Number(headers['retry-after']) * 1000;
  const wait = retryAfterMs > 0 ? { retryAfterMs } : {};
  if (succeeded || body?.kind !== 'Status' || body.code !== status)
    return undecided({ ...foreign(status, headers, text), ...wait }, status);

  const said = textOf(body.message)?.trim() ?? '';
  const message = `HTTP ${status} ${said.slice(0, 500)}`.trim();
  const rejected = (why: string): Reply => ({
    kind: 'failed',
    status: null,
    failure: { kind: 'rejected', message: why },
  });
  if (ADMISSION_REFUSAL.test(said)) return rejected(message);
  if (concerns(target, body))
    return { kind: 'failed', status, failure: { kind: failureKindOf(status), message, ...wait } };
  if (status === 404 && objectOf(body.details).kind === 'namespaces')
    return rejected(`the namespace ${target.namespace} does not exist: create it, or correct --namespace`);
  return undecided(
    { kind: 'rejected', message: `${message}, which is not about what was asked for` },
    status,
  );
}

/** A line of a watch, if it is an event about the target. */
export function watchEventOf(target: Target, line: string): JsonObject | null {
  const event = parseObject(line);
  const object = objectOf(event?.object);
  if (event?.type === 'ERROR') return object.kind === 'Status' ? event : null;
  if (event?.type === 'BOOKMARK') return isKindOf(target, object) ? event : null;
  return WATCH_CHANGES.includes(event?.type) && isObjectOf(target, object) ? event : null;
}

export function foreignWatch(text: string): Failure {
  return {
    kind: 'rejected',
    message: `${quote(text.trim())} is not an event of the API server's watch: ${IN_BETWEEN}`,
  };
}
