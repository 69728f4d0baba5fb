import { createInterface } from 'node:readline';
import type { Namespace } from './namespace.ts';

export interface Sighting {
  /** When the event arrived, in Unix milliseconds. */
  at: number;
  type: 'ADDED' | 'MODIFIED' | 'DELETED';
  object: any;
}

const GROUPS = { pods: '/api/v1', leases: '/apis/coordination.k8s.io/v1' };

/** Follows all objects of one kind in a namespace. Asking it starts no process, and so disturbs no figure. */
export class Watched {
  readonly events: Sighting[] = [];
  readonly #objects = new Map<string, any>();

  constructor({ cluster, scope, name }: Namespace, resource: keyof typeof GROUPS) {
    // From the server's cache. Without a version, a watch can time out while it waits for that cache to catch up.
    const query = 'watch=true&resourceVersion=0&timeoutSeconds=86400';
    const path = `${GROUPS[resource]}/namespaces/${name}/${resource}?${query}`;
    const watch = cluster.spawn(scope, ['kubectl', 'get', '--raw', path]);
    createInterface({ input: watch.child.stdout }).on('line', (line) => {
      const at = Date.now();
      const { type, object } = JSON.parse(line);
      if (type === 'ERROR') throw new Error(`The watch on ${resource} failed: ${object.message}`);
      this.events.push({ at, type, object });
      if (type === 'DELETED') this.#objects.delete(object.metadata.name);
      else this.#objects.set(object.metadata.name, object);
    });
  }

  get all(): any[] {
    return [...this.#objects.values()];
  }

  get(name: string) {
    return this.#objects.get(name);
  }
}
