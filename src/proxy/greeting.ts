// How a connection between two sidecars begins. The caller names the election and the holder, in one line, and
// sends nothing more until one byte has said yes. So whoever has the holder's address by now never sees a request.
import type { Socket } from 'node:net';
import type { Subject } from '../election/status.ts';
import { type Refusal, Refused } from './route.ts';
import type { ProxySettings } from './settings.ts';

const ANSWERS = { yes: 'Y', 'no-leader': 'N', 'app-down': 'A' } as const;
const GREETING_TIMEOUT_MS = 5000;

export function greetingFor(
  { namespace, election }: Subject,
  holderId: string,
  { app }: ProxySettings,
): Buffer {
  return Buffer.from(`leasehold/1 ${JSON.stringify([app.protocol, namespace, election, holderId])}\n`);
}

/** The next `length` bytes, and no more. Fewer if the other side ends first; it never settles if that breaks. */
function take(socket: Socket, length: number): Promise<Buffer> {
  return new Promise((resolve) => {
    const read = (): void => {
      const bytes: unknown = socket.read(length);
      if (!Buffer.isBuffer(bytes)) return;
      socket.off('readable', read);
      resolve(bytes);
    };
    socket.on('readable', read);
  });
}

/** Rejects with `Refused` unless the answer is yes. */
export async function greet(socket: Socket, greeting: Buffer): Promise<void> {
  socket.write(greeting);
  const answer = (await take(socket, 1)).toString();
  if (answer !== ANSWERS.yes) throw new Refused(answer === ANSWERS['app-down'] ? 'app-down' : 'no-leader');
}

/** Whether the caller asks for this very sidecar. One that sends too little is cut off. */
export async function isGreetedAs(socket: Socket, greeting: Buffer): Promise<boolean> {
  const timer = setTimeout(() => socket.destroy(), GREETING_TIMEOUT_MS);
  const received = await take(socket, greeting.length);
  clearTimeout(timer);
  return received.equals(greeting);
}

export function answerGreeting(socket: Socket, answer: 'yes' | Refusal): void {
  socket.write(ANSWERS[answer]);
  if (answer !== 'yes') socket.destroySoon();
}
