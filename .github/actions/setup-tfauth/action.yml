name: Set up tfauth
description: Puts tfauth on the PATH.

inputs:
  version:
    description: >-
      A release to download and verify, such as 0.1.0. Without it, tfauth is built from the commit of this action,
      which needs Node 20 or later.
  aws-role:
    description: >-
      An AWS role that every later tfauth step of the job logs in to and keeps renewed. It sets TFAUTH_AWS_ROLE, and
      needs the permission id-token write.

runs:
  using: composite
  steps:
    - name: Install tfauth
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/install.sh"
      env:
        INPUT_VERSION: ${{ inputs.version }}
        INPUT_AWS_ROLE: ${{ inputs.aws-role }}
        ACTION_REPOSITORY: ${{ github.action_repository || github.repository }}
