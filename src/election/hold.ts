import type { Held } from './status.ts';
import type { Hold } from './view.ts';

/** Counts the hold in now, and out when it is first closed. */
export function openHold(count: (change: 1 | -1) => void, read: () => Held | null): Hold {
  let open = true;
  count(1);
  return {
    read: () => (open ? read() : null),
    close: () => {
      if (!open) return;
      open = false;
      count(-1);
    },
  };
}
