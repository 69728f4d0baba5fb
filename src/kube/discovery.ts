// Whether the cluster serves an API.
import { listOf, objectOf } from '../json.ts';
import type { KubeClient } from './client.ts';

/** Every API server has it, so a list of groups without it is not yet whole. */
const ALWAYS_SERVED = 'authorization.k8s.io/v1';

/** Only a list of the API groups, from discovery that works, shows that one is missing. A 404 could be anybody's. */
export async function lacksApi(client: KubeClient, groupVersion: string): Promise<boolean> {
  const reply = await client.request({ verb: 'get', path: '/apis' });
  if (reply.kind === 'failed') return false;
  const served = listOf(reply.body.groups)
    .flatMap((group) => listOf(objectOf(group).versions))
    .map((version) => objectOf(version).groupVersion);
  return (
    reply.body.kind === 'APIGroupList' && served.includes(ALWAYS_SERVED) && !served.includes(groupVersion)
  );
}
