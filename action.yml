name: cargo-diag
description: Installs cargo-diag's binary and runs all checks for a change, with annotations.
inputs:
  args:
    description: Further words for `cargo diag ready --format github`, such as `--baseline HEAD^ --deny-warnings`.
    default: ""
  run:
    description: With `false`, it only installs.
    default: "true"
  working-directory:
    description: A folder of the workspace.
    default: .
  from:
    description: The URL under which the archives are. By default, the release of the version that this action has in its Cargo.toml.
    default: ""
runs:
  using: composite
  steps:
    - shell: bash
      env:
        FROM: ${{ inputs.from }}
        RELEASES: ${{ github.server_url }}/${{ github.action_repository }}/releases/download
      # The action's ref may be a commit or a branch, which names no release.
      run: |
        version=$(sed -n 's/^version = "\(.*\)".*/\1/p' "$GITHUB_ACTION_PATH/Cargo.toml" | head -n 1)
        "$GITHUB_ACTION_PATH/packaging/install" "${FROM:-$RELEASES/v$version}" "$RUNNER_TEMP/cargo-diag"
        echo "$RUNNER_TEMP/cargo-diag" >> "$GITHUB_PATH"
    - if: inputs.run == 'true'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ARGS: ${{ inputs.args }}
      # The words are split, and never read as shell code.
      run: |
        set -o noglob
        cargo-diag ready --format github $ARGS
