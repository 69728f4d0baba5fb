import { expect, test } from 'vitest';
import { proxyFromEnvironment } from '../../src/kube/proxy-choice.ts';

const choose = (server: string, env: object) => proxyFromEnvironment(new URL(server), { ...env });

test.each([
  ['https://api.corp.test', '', true],
  ['https://localhost:6443', '', false],
  ['https://127.0.0.9', '', false],
  ['https://[::1]', '', false],
  ['https://10.96.0.1', '*', false],
  ['https://10.96.0.1', 'a.test, 10.96.0.0/12', false],
  ['https://10.112.0.1', '10.96.0.0/12,10.0.0.0/99,10.0.0.0/', true],
  ['https://[fd00::1]', 'fd00::/8', false],
  ['https://[fd00::1]:6443', '[fd00:0::1]:6443', false],
  ['https://10.96.0.1', '10.96.0.1:443', false],
  ['https://10.96.0.1', '10.96.0.1:6443', true],
  ['https://api.corp.test', 'CORP.test', false],
  ['https://api.corp.test', '*.corp.test', false],
  ['https://corp.test', '.corp.test', true],
  ['https://api.mycorp.test', 'corp.test', true],
])('%s with NO_PROXY=%s is proxied: %s', (server, NO_PROXY, proxied) => {
  expect(choose(server, { HTTPS_PROXY: 'http://proxy.test', NO_PROXY }) !== null).toBe(proxied);
});

test("the variable is the scheme's, in upper case first, and may leave out http://", () => {
  const env = { https_proxy: 'lower.test:1', HTTP_PROXY: 'socks5://plain.test:2' };
  expect(choose('https://a.test', env)).toMatchObject({ url: new URL('http://lower.test:1') });
  expect(choose('http://a.test', env)).toMatchObject({ source: 'HTTP_PROXY' });
  expect(choose('https://a.test', { ...env, HTTPS_PROXY: 'ftp://u:secret@x' })).toMatch(
    /^HTTPS_PROXY(?!.*secret)/,
  );
});
