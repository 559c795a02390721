# A gate for a new release of a framework, a driver or a container image.
#   on the release that you trust:  tools/dev run traindiff suite configs/release.yaml --update
#   on the candidate:               tools/dev run traindiff suite configs/release.yaml --junit gate.xml
# Bits depend on the hardware, so keep baselines for each kind of machine: --var machine=h100.
variables:
  machine: local
  device: cpu
  flags: --size small --device ${device}
options:
  steps: 10
timeout: 20m

x-workloads: &workloads [imagenet_resnet, wmt, librispeech_deepspeech, ogbg]

entries:
  - name: repeats
    matrix:
      workload: *workloads
      optimizer: [sgd, adam]
    check: ${workload} ${flags} --optimizer ${optimizer} --dropout 0.1

  - name: repeats-jax
    matrix:
      workload: *workloads
    check: ${workload}_jax ${flags} --dropout 0.1

  - name: unchanged
    tags: baseline
    matrix:
      workload: [imagenet_resnet, wmt, imagenet_resnet_jax, wmt_jax]
    check: ${workload} ${flags}
    options:
      baseline: baselines/${machine}/${workload}.baseline

  - name: parity
    matrix:
      workload: [imagenet_resnet, wmt]
    compare:
      - ${workload} ${flags}
      - ${workload}_jax ${flags}
    options:
      copy-init: true
      perturb-init: true

  # A gate that cannot fail proves nothing: other seeds must be told apart.
  - name: control
    compare:
      - imagenet_resnet ${flags} --seed 1
      - imagenet_resnet ${flags} --seed 2
    options:
      exact: true
    expect: different
