import { type Advice, terraform } from './commands.ts';

export const notSaved: Advice = {
  headline: 'The state was not saved',
  steps: (values) => [
    {
      text: `Do not apply again yet: that would fork the state. Terraform leaves it in errored.tfstate, or failing that prints it; in CI, keep that file before the job ends. ${values.hasLoginEnded ? 'The cloud login has ended, so log in again and free any lock that this run left' : 'Fix access to the backend'}, then:`,
      commands: [terraform(values, 'state', 'push', 'errored.tfstate')],
    },
  ],
};

export const locked: Advice = {
  headline: 'The state lock could not be taken or released',
  steps(values) {
    const { text, hasLoginEnded, lockId = 'LOCK_ID' } = values;
    const commands = [terraform(values, 'force-unlock', lockId)];
    if (hasLoginEnded && /releasing|unlock/i.test(text))
      return [
        {
          text: `This run left its lock. Once you are logged in again, free it${values.lockId ? '' : ', by the ID that the next plan prints'}:`,
          commands,
        },
      ];
    if (hasLoginEnded && !values.lockId) return [{ text: 'It takes a login. Mend that, and run again.' }];
    return [
      ...(/Expired|AccessDenied|Unauthorized|invalid_grant|AADSTS/.test(text)
        ? [{ guess: true, text: "The backend's own login failed. Log in again first." }]
        : []),
      { text: 'If another run holds the lock, wait for it: -lock-timeout=10m does so.' },
      { text: 'Only when you are sure that no run holds it:', commands },
    ];
  },
};

export const planStale: Advice = {
  headline: 'The saved plan no longer matches the state',
  steps: (values) => [
    {
      text: 'The state changed after the plan was made, as it does when a plan is partly applied. Plan again with the same options, and review the result:',
      commands: [terraform(values, 'plan', '-out=tfplan')],
    },
  ],
};
