/**
 * Runs a side job again and again, one run at a time. The job returns the time until its next run, or null
 * to rest until it is nudged. It must not reject.
 */
export class Pacer {
  readonly #job: () => Promise<number | null>;
  #timer: NodeJS.Timeout | undefined;
  #running: Promise<void> | null = null;
  #again = false;
  #stopped = false;

  constructor(job: () => Promise<number | null>) {
    this.#job = job;
  }

  /** Runs the job now, or straight after the present run. Resolves when that is done. */
  now(): Promise<void> {
    this.#again = !this.#stopped;
    this.#running ??= Promise.resolve().then(() => this.#run());
    return this.#running;
  }

  /** Runs the job after the delay, unless a run is under way or planned. */
  nudge(delayMs: number = 0): void {
    if (this.#running === null && this.#timer === undefined) this.#plan(delayMs);
  }

  stop(): void {
    this.#stopped = true;
    this.#again = false;
    clearTimeout(this.#timer);
  }

  #plan(delayMs: number): void {
    if (!this.#stopped) this.#timer = setTimeout(() => void this.now(), delayMs);
  }

  async #run(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    let delayMs: number | null = null;
    while (this.#again) {
      this.#again = false;
      delayMs = await this.#job();
    }
    this.#running = null;
    if (delayMs !== null) this.#plan(delayMs);
  }
}
