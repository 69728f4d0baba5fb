import pino from 'pino';
import { objectOf, parseObject } from './json.ts';

export const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'] as const;
export const LOG_FORMATS = ['json', 'text'] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];
export type LogFormat = (typeof LOG_FORMATS)[number];

type Level = Exclude<LogLevel, 'silent'>;
export type Log = Pick<pino.Logger, Level>;

const MAX_BACKLOG_BYTES = 1024 * 1024;
const MAX_FLUSH_MS = 1000;

/** One line for a person. Values keep their JSON escapes, so nobody's text can start a line of its own. */
function asText(line: string): string {
  const { time, level, msg, ...fields } = parseObject(line) ?? {};
  const pairs = Object.entries(fields).map(([key, value]) => ` ${key}=${JSON.stringify(value)}`);
  const message = String(msg).replace(/\p{Cc}/gu, (control) => JSON.stringify(control).slice(1, -1));
  return `${String(time)} ${String(level).toUpperCase().padEnd(5)} ${message}${pairs.join('')}\n`;
}

/** Node makes writes to a terminal block, and has no public way to undo that. */
function unblock(terminal: NodeJS.WriteStream): void {
  const handle = objectOf(Reflect.get(terminal, '_handle'));
  if (typeof handle.setBlocking === 'function') handle.setBlocking(false);
}

/** Logs to standard error. A reader that stalls loses lines, and never delays a renewal. */
export function createLog(level: LogLevel, format: LogFormat): { log: Log; flush: () => Promise<void> } {
  const out = process.stderr.on('error', () => {});
  if (out.isTTY) unblock(out);
  const write = (line: string): void => {
    if (out.writableLength < MAX_BACKLOG_BYTES) out.write(format === 'text' ? asText(line) : line);
  };
  const formatters = { level: (label: string) => ({ level: label }) };
  return {
    log: pino({ level, base: null, timestamp: pino.stdTimeFunctions.isoTime, formatters }, { write }),
    flush: () =>
      new Promise((resolve) => {
        setTimeout(resolve, MAX_FLUSH_MS).unref();
        out.write('', () => resolve());
      }),
  };
}
