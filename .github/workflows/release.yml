# A tag such as v1.2.0 gets a release with a wheel, which the action and `pip install` take.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    container: debian:12 # Its C library is the oldest that the wheel will run with.
    steps:
      - uses: actions/checkout@v4
      - name: Install the compiler and the libraries
        run: |
          apt-get update
          grep -v '^#' tools/apt-packages.txt | xargs apt-get install --yes python3-venv
      - run: tools/build_wheel dist
      - uses: actions/upload-artifact@v4
        with:
          name: wheel
          path: dist/*.whl

  try:
    needs: build
    runs-on: ubuntu-latest # It has none of the libraries' development files.
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: wheel
          path: dist
      - id: wheel
        run: echo "path=$(echo "$PWD"/dist/*.whl)" >>"$GITHUB_OUTPUT"
      - uses: ./
        with:
          package: ${{ steps.wheel.outputs.path }}
          run: python3 -c 'import pickle, random; pickle.dump([random.random()], open("model.pkl", "wb"))'

  publish:
    needs: try
    if: github.ref_type == 'tag'
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: wheel
          path: dist
      - run: gh release create "$GITHUB_REF_NAME" dist/*.whl --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
