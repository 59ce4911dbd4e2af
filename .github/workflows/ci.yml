name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - uses: mamba-org/setup-micromamba@v3
      - run: .ci/run

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v7
      - name: Make secrets for this run
        run: printf 'POSTGRES_PASSWORD=%s\nFITSERVE_ADMIN_KEY=%s\n' "$(openssl rand -hex 24)" "$(openssl rand -hex 24)" > .env
      - run: docker compose build
      - run: docker compose up --detach
      - name: Upload, train and predict
        run: |
          set -a && . ./.env
          .ci/smoke http://127.0.0.1:8000
      - if: failure()
        run: docker compose logs
