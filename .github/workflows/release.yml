# A tag such as v0.1.0 builds, tries and publishes that version. PyPI must list this workflow, with
# the environment "pypi", as a trusted publisher.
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
    container: debian:12
    steps:
      - run: apt-get update -qq && apt-get install -y -qq bzip2 ca-certificates git
      - uses: actions/checkout@v4
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: grep -F "project(memwhy VERSION ${GITHUB_REF_NAME#v} " CMakeLists.txt
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: scripts/build-wheel
      - run: .manylinux/venv/bin/python -m build --sdist --outdir wheelhouse
      - uses: actions/upload-artifact@v4
        with:
          name: wheelhouse
          path: wheelhouse

  try-on-glibc-2-28:
    needs: build
    runs-on: ubuntu-latest
    container: almalinux:8
    steps:
      - run: dnf install -y -q python3.11-pip tar
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
      - run: python3.11 -m venv venv && venv/bin/pip install numpy wheelhouse/*.whl
      - run: venv/bin/memwhy run --output job.memwhy examples/validate.py
      - run: venv/bin/memwhy report job.memwhy | grep 'held by.*evaluator.embeddings'

  publish:
    if: github.ref_type == 'tag'
    needs: try-on-glibc-2-28
    runs-on: ubuntu-latest
    environment: pypi
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" wheelhouse/*
        env:
          GH_TOKEN: ${{ github.token }}
      - run: rm wheelhouse/*-linux-x86_64.tar.gz
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: wheelhouse
