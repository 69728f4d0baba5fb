const NEWLINE = 0x0a;

/** Cuts a byte stream into lines, and keeps no more than one line's limit. */
export class LineReader {
  readonly #maxBytes: number;
  #parts: Buffer[] = [];
  #bytes = 0;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  /** What has come since the last newline. */
  get unfinished(): string {
    return Buffer.concat(this.#parts).toString();
  }

  /** The lines that this chunk completes, or null once a line is too long. */
  push(chunk: Buffer): string[] | null {
    const lines: string[] = [];
    for (let start = 0; start < chunk.length;) {
      const newline = chunk.indexOf(NEWLINE, start);
      const end = newline === -1 ? chunk.length : newline;
      this.#bytes += end - start;
      if (this.#bytes > this.#maxBytes) return null;
      this.#parts.push(chunk.subarray(start, end));
      if (newline === -1) break;
      lines.push(Buffer.concat(this.#parts).toString());
      this.#parts = [];
      this.#bytes = 0;
      start = end + 1;
    }
    return lines;
  }
}
