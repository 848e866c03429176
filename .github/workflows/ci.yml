name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - name: Install the oldest and the newest supported Python
        uses: actions/setup-python@v7
        with:
          python-version: |
            3.12
            3.15
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - name: Free disk space for torch and TensorRT
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - run: .ci/run
        env:
          UV_NO_CACHE: "1" # A cache would keep all three builds of torch on the disk.
