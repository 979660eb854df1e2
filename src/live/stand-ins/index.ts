import { authenticatorLogin, awsLogin } from './aws.ts';
import { gkePluginLogin } from './gke.ts';
import { kubeloginLogin } from './kubelogin.ts';
import type { ReadLogin } from './login.ts';
import type { Program } from './programs.ts';

export const LOGINS: Readonly<Record<Program, ReadLogin>> = {
  aws: awsLogin,
  'aws-iam-authenticator': authenticatorLogin,
  'gke-gcloud-auth-plugin': gkePluginLogin,
  kubelogin: kubeloginLogin,
};
