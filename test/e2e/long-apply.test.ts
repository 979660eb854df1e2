import { test } from '../lab/index.ts';
import { tokenFor } from './stories/common.ts';
import { expectOnePass, expectPlainFailure, longApply } from './stories/long-apply.ts';

/** The controls take their token from a variable, which spares them the aws provider. */
const WITHOUT_AWS = `
variable "host" {}
variable "cluster_ca" {}
variable "token" {}
locals {
  host       = var.host
  cluster_ca = var.cluster_ca
  token      = var.token
}`;

test.for(['current', 'older', 'tofu'])(
  'apply and destroy outlast their token (%s)',
  async (toolset, { lab }) => {
    async function guarded() {
      const story = await longApply(lab, toolset);
      await expectOnePass(story, 'apply');
      await expectOnePass(story, 'destroy');
    }

    async function control() {
      const story = await longApply(lab, toolset, { 'cluster.tf': WITHOUT_AWS });
      for (const command of ['apply', 'destroy']) {
        story.project.env.TF_VAR_token = await tokenFor(story.eks);
        await expectPlainFailure(story, command);
      }
    }

    await Promise.all([guarded(), control()]);
  },
);
