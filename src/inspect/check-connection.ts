// Whether the place where the locks are kept can be reached, and as whom.
import { accessSync, constants, existsSync, lstatSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { codeOf, messageOf, quote } from '../errors.ts';
import { objectOf, textOf } from '../json.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Failure, FailureKind } from '../failure.ts';
import type { Finding } from './finding.ts';

const FAIRNESS =
  "the app may be filling the queue that API Priority and Fairness gives their service account: set the chart's flowSchema.enabled";

const FIXES: Readonly<Record<FailureKind, string>> = {
  timeout: `check the server's address, and any firewall or NetworkPolicy on the way. If those are right, ${FAIRNESS}`,
  unreachable: "check the server's address and CA, and any firewall or NetworkPolicy on the way",
  unauthorized: 'give a token, certificate or exec plugin that this cluster accepts',
  forbidden: 'give credentials: an anonymous user may not ask about permissions',
  throttled: `the API server is shedding load: try again. If that lasts, ${FAIRNESS}`,
  server: 'the API server is in trouble: try again',
  rejected: 'mend the cause that is named, or check that the address leads to a Kubernetes API server',
};

export function requestFailed(check: Finding['check'], { kind, message }: Failure): Finding {
  return { check, grade: 'FAIL', text: message, fix: FIXES[kind] };
}

/** Null where the API server cannot say, as before 1.28. The review is answered and not stored. */
export async function whoAmI(client: KubeClient): Promise<string | null> {
  const apiVersion = 'authentication.k8s.io/v1';
  const reply = await client.request({
    verb: 'create',
    path: `/apis/${apiVersion}/selfsubjectreviews`,
    body: { apiVersion, kind: 'SelfSubjectReview' },
  });
  return reply.kind === 'ok' ? textOf(objectOf(objectOf(reply.body.status).userInfo).username) : null;
}

/** Asks for the right to write, and does not try it. The sidecar makes whatever folders are missing. */
export function checkFolder(dir: string, mustBeOurs: boolean): Finding {
  let nearest = dir;
  while (!existsSync(nearest) && nearest !== dirname(nearest)) nearest = dirname(nearest);
  try {
    if (!statSync(nearest).isDirectory()) throw new Error(`${quote(nearest)} is not a folder`);
    accessSync(nearest, constants.W_OK | constants.X_OK);
    const owner = lstatSync(nearest).uid;
    if (mustBeOurs && nearest === dir && owner !== (process.getuid?.() ?? owner))
      throw new Error('it belongs to another user');
    return { check: 'connection', grade: 'ok', text: `the local lock can be kept in ${quote(dir)}` };
  } catch (error) {
    const text = `cannot keep the local lock in ${quote(dir)} (${codeOf(error) ?? messageOf(error)})`;
    return { check: 'connection', grade: 'FAIL', text, fix: 'give --local-dir a writable folder' };
  }
}
