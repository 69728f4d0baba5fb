import type { Sidecar } from '../harness/index.ts';

/** Above the swing of garbage collection and of connections being replaced. */
const ALLOWED = { memoryRatio: 1.1, descriptors: 3 };

const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** The resident memory and file descriptors of one sidecar over time. */
export class Growth {
  readonly #samples: { mebibytes: number; descriptors: number }[] = [];

  /** A proxy has a connection in and one out for each of the `clients`, but only while it leads. */
  constructor(
    readonly sidecar: Sidecar,
    private readonly clients: number,
  ) {}

  async sample(): Promise<void> {
    const metrics = await this.sidecar.metrics();
    this.#samples.push({
      mebibytes: metrics.value('process_resident_memory_bytes') / 2 ** 20,
      descriptors: metrics.value('process_open_fds'),
    });
  }

  /** Compares the medians of the second and the last quarter of the run. The first is warm-up. */
  verdict(): { flat: boolean; text: string } {
    const quarter = Math.floor(this.#samples.length / 4);
    const quarters = [this.#samples.slice(quarter, 2 * quarter), this.#samples.slice(-quarter)];
    const [memory, descriptors] = (['mebibytes', 'descriptors'] as const).map((measure) =>
      quarters.map((samples) => median(samples.map((sample) => sample[measure]))),
    );
    return {
      flat:
        memory[1] <= memory[0] * ALLOWED.memoryRatio &&
        descriptors[1] <= descriptors[0] + ALLOWED.descriptors + 2 * this.clients,
      text: `${memory.map((each) => each?.toFixed(1)).join(' to ')} MiB, ${descriptors.join(' to ')} file descriptors`,
    };
  }
}
