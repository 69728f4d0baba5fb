// Puts the scripts that an app's container runs into `--state-dir`.
import type { Timings } from '../../election/machine/types.ts';
import { type ElectionView, hasSlots, type Sharding } from '../../election/view.ts';
import { replaceFile } from '../replace-file.ts';
import { installBusybox } from './busybox.ts';
import common from './common.sh';
import onChange from './on-change.sh';
import whileLeader from './while-leader.sh';

const NO_ROOM =
  'the state dir has no room for busybox, so while-leader and on-change need a shell in the ' +
  "app's image: for an image without one, raise the volume's sizeLimit to 8Mi";

/** Linux splits a script's first line at a space, and before 5.1 read only 127 bytes of it. */
const USABLE_INTERPRETER = /^[!-~]{1,120}$/;

/** A healthy leader's file always has D - P left, less up to a second of rounding and the time of a request. */
function wrapperFor({ renewDeadlineMs, retryPeriodMs }: Timings): string {
  const roomy = renewDeadlineMs - retryPeriodMs >= 4000;
  return roomy ? whileLeader.replace(/^wl_margin=1$/m, 'wl_margin=2') : whileLeader;
}

function commonFor(sharding: Sharding | null): string {
  const hasLeader = sharding === null || hasSlots(sharding);
  return hasLeader ? common : common.replace(/^wl_has_leader=yes$/m, 'wl_has_leader=no');
}

/**
 * Safe to call again, as when the folder has been deleted, and while the scripts are running.
 * Returns a sentence for the log if an image with no shell cannot run them although it could with more room.
 */
export async function installScripts(
  dir: string,
  { timings, sharding }: ElectionView,
): Promise<string | null> {
  const busybox = await installBusybox(dir);
  const usable = busybox.kind === 'installed' && USABLE_INTERPRETER.test(busybox.path);
  const interpreter = usable ? `${busybox.path} sh` : '/bin/sh';
  const assemble = (script: string): string =>
    script
      .replace('#!/bin/sh', () => `#!${interpreter}`)
      .replace('. ./common.sh\n', () => commonFor(sharding));
  await replaceFile(dir, 'on-change', assemble(onChange), 0o755);
  await replaceFile(dir, 'while-leader', assemble(wrapperFor(timings)), 0o755);
  return busybox.kind === 'no-room' ? NO_ROOM : null;
}
