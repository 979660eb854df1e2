name: Set up tfauth
description: Builds tfauth from the commit of this action and puts it on the PATH. Needs Node 20 or later.

runs:
  using: composite
  steps:
    - name: Build and install tfauth
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/install.sh"
