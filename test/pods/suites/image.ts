import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe } from 'vitest';
import { output, tempDir, until } from '../../harness/index.ts';
import { test } from '../context.ts';
import { PATIENT } from '../namespace.ts';

const MIB = 1 << 20;

describe('the image', () => {
  test('adds the bundle and busybox to its base, and nothing else', async ({ namespace, expect }) => {
    const images = join(namespace.cluster.state, 'images');
    const [base, image] = ['node', 'leasehold'].map(
      (name) => JSON.parse(readFileSync(join(images, `${name}.json`), 'utf8')).OCIv1,
    );
    expect(image.config.User).toMatch(/^[1-9]\d*:[1-9]\d*$/);
    // A default command of the base would reach leasehold as an argument.
    expect([base.config.Cmd, image.config.Cmd]).toEqual([['node'], undefined]);
    expect(image.rootfs.diff_ids.slice(0, -1)).toEqual(base.rootfs.diff_ids);

    const folder = tempDir();
    // buildah puts all of a stage into one layer.
    const layer = `${image.rootfs.diff_ids.at(-1).replace('sha256:', '')}.tar`;
    await output('tar', ['-xf', join(images, 'leasehold.tar'), '-C', folder, layer]);
    const entries = (await output('tar', ['-tf', join(folder, layer)])).trim().split('\n');
    expect(entries.filter((entry) => !entry.endsWith('/'))).toEqual([
      'usr/local/bin/leasehold',
      'usr/local/lib/leasehold/busybox',
    ]);
    const { size } = statSync(join(folder, layer));
    expect(size).toBeLessThan(5 * MIB);
    console.log(`The image adds ${(size / MIB).toFixed(2)} MiB to its base.`);
  });

  test('runs unprivileged on a read-only root, and stops cleanly as PID 1', async ({ namespace, expect }) => {
    const journal = await namespace.deployWriters('solo', { deployment: { replicas: 1 } });
    const first = await journal.writing();
    const shell = async (script: string) => (await namespace.inSidecar(first.pod, 'sh', '-c', script)).trim();

    expect(await shell('id -u')).toBe('65532');
    expect(await shell('node --version')).toMatch(/^v24\./);
    expect(await shell("tr '\\0' ' ' </proc/1/cmdline")).toMatch(/^\S*node .*\/usr\/local\/bin\/leasehold$/);
    await expect(shell('touch /tmp/file')).rejects.toThrow('Read-only file system');

    // Each of these is a second process under the sidecar's memory limit.
    const peakMib = async () =>
      Number(await shell('cat /sys/fs/cgroup/memory/memory.max_usage_in_bytes')) / MIB;
    const alone = await peakMib();
    await shell('leasehold pause && leasehold resume');
    const withPause = await peakMib();
    expect(await shell('leasehold status')).toContain(first.pod);
    await shell('leasehold doctor');
    const residentKib = Number(/VmRSS:\s*(\d+)/.exec(await shell('cat /proc/1/status'))![1]);
    console.log(
      `The sidecar has ${(residentKib / 1024).toFixed(0)} MiB resident. Its container's peak is ` +
        `${alone.toFixed(0)} MiB alone, ${withPause.toFixed(0)} with pause, ` +
        `${(await peakMib()).toFixed(0)} with status and doctor.`,
    );
    expect((await namespace.sidecarOf(first.pod)).restartCount).toBe(0);

    // The kernel drops a signal to PID 1 unless it has a handler. The shell may die with its container.
    await shell('kill -s TERM 1').catch(() => {});
    const ended = await until(
      async () => (await namespace.sidecarOf(first.pod)).lastState.terminated,
      'the sidecar to exit',
      PATIENT,
    );
    expect(ended.exitCode).toBe(0);
    expect((await journal.successorOf(first)).pod).toBe(first.pod);
  });
});
