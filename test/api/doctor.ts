import { type Flags, type Sandbox, toArgs, until } from '../harness/index.ts';

/** `said` has a line for each finding, with its fix. */
export async function doctor(sandbox: Sandbox, flags: Flags = {}) {
  const { code, stdout } = await sandbox.cli(['doctor', ...toArgs({ election: sandbox.election, ...flags })]);
  const [findings, ...documents] = stdout.split(/^---$/m);
  const said = findings.replace(/\n +fix:/g, ' | fix:').replace(/ +/g, ' ');
  return { code, said, role: documents.join('---') };
}

/** Applies the Role that `doctor` printed, and returns its first report that asks for none. */
export async function withRole(sandbox: Sandbox, role: string, again: () => ReturnType<typeof doctor>) {
  await sandbox.kubectl(['apply', '-f', '-'], { input: role });
  return until(async () => {
    const report = await again();
    return report.role === '' && report;
  }, 'the Role to be in force');
}
