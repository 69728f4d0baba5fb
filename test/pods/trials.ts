import { afterAll, test } from 'vitest';
import { Scope } from '../harness/index.ts';
import { podCluster } from './context.ts';
import { record, TRIES, type Figures } from './figures.ts';
import { spellsOf, type Spell } from './journal.ts';
import { Namespace } from './namespace.ts';
import { Scene } from './scene.ts';

type Trial = (scene: Scene, leader: Spell) => Promise<Figures>;

/**
 * For a `describe` whose tests share one installation. Returns the way to declare them. Each runs TRIES times,
 * from a settled election, and what it returns becomes a row of the figures. They run one at a time, so that none
 * adds to another's figures. After a failure, the next test gets a new installation.
 */
export function trialsOn(install: (namespace: Namespace) => Promise<Scene> = (each) => Scene.install(each)) {
  const scope = new Scope();
  let scene: Scene | undefined;
  afterAll(() => scope.close());

  return (name: string, trial: Trial): void =>
    test(name, { timeout: 200_000 * (TRIES + 1) }, async () => {
      const namespace = scene?.namespace ?? (await Namespace.create(scope, podCluster()));
      try {
        scene ??= await install(namespace);
        for (let done = 0; done < TRIES; done++) {
          const figures = await trial(scene, await scene.settled());
          spellsOf(scene.journal.writes);
          record(name, figures);
        }
      } catch (error) {
        scene = undefined;
        console.error(await namespace.report());
        await scope.close();
        throw error;
      }
    });
}
