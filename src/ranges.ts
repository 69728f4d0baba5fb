// Lists of shards, kept short.
import { limits } from './limits.ts';

/** 0, 1, 2, 5 as `0-2,5`. */
export function formatRanges(shards: Iterable<number>): string {
  const ranges: [number, number][] = [];
  for (const shard of [...shards].sort((a, b) => a - b)) {
    const last = ranges.at(-1);
    if (last?.[1] === shard - 1) last[1] = shard;
    else ranges.push([shard, shard]);
  }
  return ranges.map(([from, to]) => (from === to ? from : `${from}-${to}`)).join();
}

export function parseRanges(text: string): number[] {
  return text.split(',', limits.shards).flatMap((range) => {
    const [from = NaN, to = from] = range.split('-').map(Number);
    return Array.from({ length: to < limits.shards ? to - from + 1 : 0 }, (_, index) => from + index);
  });
}
